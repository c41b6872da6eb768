"""Tries the server on the loopback port that is given, and prints what each attempt brings."""

import sys

from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import ClientConnection, connect


def enter(login: str, path: str) -> ClientConnection:
    return connect(f"ws://{login}@127.0.0.1:{sys.argv[1]}{path}", proxy=None, open_timeout=60)


for attempt in [("ann:wrong", "/a"), ("bob:sesame", "/a"), ("ann:sesame", "/c")]:
    try:
        with enter(*attempt):
            print("admitted")
    except InvalidStatus as refusal:
        print(refusal.response.status_code)

with enter("ann:sesame", "/a") as a, enter("ann:sesame", "/b?x=1") as b:
    a.send(["for", " ", "a"])
    b.send("for b")
    print(a.recv(60))
    print(b.recv(60))
    # The server's ping follows its message, and must be answered before the session ends.
    assert a.ping().wait(60) and b.ping().wait(60)
    try:
        b.send("x" * 65537)
        b.recv(60)
    except ConnectionClosed as closing:
        print(closing.rcvd and closing.rcvd.code)
