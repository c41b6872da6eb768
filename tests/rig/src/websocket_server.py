"""Prints the start of each message. Arguments: PORT [CERTIFICATE KEY].

At `/echo` it greets with the query and two headers, and sends each message back. At `/ticks` it sends without end, and at
`/flood?COUNT,SIZE` that many binary messages. At `/small` it takes no message over 100 bytes.
"""

import asyncio
import logging
import ssl
import sys

from websockets.asyncio.server import ServerConnection, serve


async def attend(client: ServerConnection) -> None:
    path, _, query = client.request.path.partition("?")
    if path == "/echo":
        headers = client.request.headers
        await client.send(f"{query}|{headers.get('Authorization')}|{headers.get('X-Site')}")
    if path == "/flood":
        count, size = map(int, query.split(","))
        for _ in range(count):
            await client.send(b"x" * size)
    while path == "/ticks":
        await client.send("tick")
        await asyncio.sleep(0.02)
    if path == "/small":
        client.protocol.max_message_size = 100
    async for message in client:
        print(repr(message[:40]))
        if path == "/echo":
            await client.send(message)


async def main(port: str, certificate: str = "", key: str = "") -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if certificate else None
    if context:
        context.load_cert_chain(certificate, key)
    async with serve(attend, "127.0.0.1", int(port), ssl=context, max_size=None) as server:
        print("ready")
        await server.serve_forever()


logging.disable()
asyncio.run(main(*sys.argv[1:]))
