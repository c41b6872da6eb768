"""Prints each mail as a line of JSON. Arguments: PORT [starttls|tls CERTIFICATE KEY MECHANISM].

With TLS, `gateway` must log in with `sesame`. The recipient `never@` gets 550, and `later@` gets 451 twice.
"""

import asyncio
import email
import email.policy
import json
import logging
import ssl
import sys
import zlib

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session


class Handler:
    deferred = 0

    async def handle_RCPT(
        self, _smtp: SMTP, _session: Session, envelope: Envelope, address: str, _options: list[str]
    ) -> str:
        if address.startswith("never@"):
            return "550 No such user"
        if address.startswith("later@") and self.deferred < 2:
            self.deferred += 1
            return "451 Greylisted"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _smtp: SMTP, session: Session, envelope: Envelope) -> str:
        mail = email.message_from_bytes(envelope.original_content, policy=email.policy.default)
        bodies = [(part, part.get_payload(decode=True)) for part in mail.walk() if not part.is_multipart()]
        parts = [
            [part.get_content_type(), part.get_filename(), body.decode() if len(body) < 2000 else zlib.crc32(body)]
            for part, body in bodies
        ]
        facts = {"to": envelope.rcpt_tos, "headers": dict(mail), "parts": parts, "known": bool(session.authenticated)}
        print(json.dumps(facts))
        return "250 OK"


def check(_smtp: SMTP, _session: Session, _envelope: Envelope, _mechanism: str, login: LoginPassword) -> AuthResult:
    return AuthResult(success=login == (b"gateway", b"sesame"), handled=False)


async def serve(port: str, mode: str = "", certificate: str = "", key: str = "", mechanism: str = "") -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if mode:
        context.load_cert_chain(certificate, key)
    handler = Handler()

    def session() -> SMTP:
        return SMTP(
            handler,
            hostname="localhost",
            data_size_limit=200_000_000,
            tls_context=context if mode == "starttls" else None,
            authenticator=check,
            auth_required=bool(mode),
            auth_require_tls=mode != "tls",
            auth_exclude_mechanism={"PLAIN", "LOGIN"} - {mechanism},
        )

    loop = asyncio.get_running_loop()
    server = await loop.create_server(session, "127.0.0.1", int(port), ssl=context if mode == "tls" else None)
    print("ready")
    await server.serve_forever()


logging.disable()
asyncio.run(serve(*sys.argv[1:]))
