"""An OPC UA server. Arguments: a port, and a directory for certificates. Each write is printed."""

import asyncio
import datetime as dt
import ipaddress
import sys
import uuid
from pathlib import Path

from asyncua import Server, ua
from asyncua.common.callback import CallbackType, ServerItemCallback
from asyncua.crypto.permission_rules import User, UserRole
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
)

PORT, DIRECTORY = sys.argv[1], Path(sys.argv[2])
Issuer = tuple[x509.Name, rsa.RSAPrivateKey]


def certify(name: str, bits: int, issuer: Issuer | None = None) -> Issuer:
    key = rsa.generate_private_key(65537, bits)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, signing_key = issuer or (subject, key)
    names = [x509.UniformResourceIdentifier(f"urn:test:{name}"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    certificate = (
        x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(dt.datetime(2020, 1, 1, tzinfo=dt.UTC))
        .not_valid_after(dt.datetime(2099, 1, 1, tzinfo=dt.UTC))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        .sign(signing_key, hashes.SHA256())
    )
    for suffix, encoding, form in [
        ("der", Encoding.DER, PrivateFormat.TraditionalOpenSSL),
        ("pem", Encoding.PEM, PrivateFormat.PKCS8),
    ]:
        (DIRECTORY / f"{name}.{suffix}").write_bytes(certificate.public_bytes(encoding))
        (DIRECTORY / f"{name}-key.{suffix}").write_bytes(key.private_bytes(encoding, form, NoEncryption()))
    return subject, key


class Users:
    def get_user(
        self, _server: object, username: str | None = None, password: str | None = None, certificate: object = None
    ) -> User | None:
        if username is None:
            return User(role=UserRole.User)
        return User(role=UserRole.Admin) if (username, password) == ("operator", "sesame") else None


def on_write(event: ServerItemCallback, _dispatcher: object) -> None:
    for write in event.request_params.NodesToWrite:
        if write.NodeId.NamespaceIndex == 2:
            print(f"wrote {write.Value.Value.Value!s:.100}")


async def fill(server: Server) -> None:
    kind = ua.VariantType
    plant = await server.nodes.objects.add_folder("ns=2;s=plant", "2:Plant")
    line = await plant.add_object("ns=2;i=10", "2:Line")
    time = dt.datetime(2024, 3, 1, 12, 30, 5, 250000, tzinfo=dt.UTC)
    for number, (name, value) in enumerate(
        [
            ("Speed", ua.Variant(-7, kind.Int16)),
            ("Heat", ua.Variant(49.98, kind.Float)),
            ("Total", ua.Variant(2**64 - 1, kind.UInt64)),
            ("Runs", ua.Variant(True)),
            ("Since", ua.Variant(time)),
            ("Names", ua.Variant(['a"b', "c"])),
            ("Batch", ua.Variant(uuid.UUID(int=0x00112233445566778899AABBCCDDEEFF))),
            ("Range", ua.Variant(ua.Range(0, 1))),
        ],
        start=11,
    ):
        variable = await line.add_variable(f"ns=2;i={number}", f"2:{name}", value)
        await variable.write_value(ua.DataValue(value, SourceTimestamp=time))
    await line.add_reference(plant, ua.ObjectIds.HasNotifier)
    broken = await line.add_variable("ns=2;i=30", "2:Broken", 0.0)
    await broken.write_value(ua.DataValue(None, ua.StatusCode(ua.StatusCodes.BadSensorFailure)))
    inbox = await server.nodes.objects.add_folder("ns=2;s=inbox", "2:Inbox")
    for name in ["note", "log", "lazy"]:
        await (await inbox.add_variable(f"ns=2;s={name}", f"2:{name}", "")).set_writable()
    many = await server.nodes.objects.add_folder("ns=2;s=many", "2:Many")
    for number in range(120):
        await many.add_variable(f"ns=2;i={1000 + number}", f"2:n{number}", number)


async def main() -> None:
    certify("server", 3072, certify("authority", 2048))
    certify("client", 2048)
    certify("wide", 3072)
    server = Server(user_manager=Users())
    await server.init()
    await server.set_application_uri("urn:test:server")
    server.set_endpoint(f"opc.tcp://127.0.0.1:{PORT}/")
    await server.load_certificate(DIRECTORY / "server.der")
    await server.load_private_key(DIRECTORY / "server-key.pem")
    await server.register_namespace("urn:test:plant")
    await fill(server)
    server.subscribe_server_callback(CallbackType.PostWrite, on_write)
    async with server:
        print("ready")
        # The server ends with its input, and so with the tests.
        await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
