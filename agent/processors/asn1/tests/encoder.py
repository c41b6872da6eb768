"""Prints a batch of two calls as asn1tools encodes it."""

import sys
from pathlib import Path

import asn1tools

FIRST: dict[str, object] = {
    "id": -(2**70),
    "end": ("party", {"number": b"\x21\xf3", "name": "é"}),
    "cost": -0.1,
    "flags": (b"\xa0", 4),
    "raw": b"\x01\xab",
    "oid": "1.2.840.113549",
    "wide": "水",
}
SECOND: dict[str, object] = FIRST | {
    "id": 128,
    "call-type": "voice",
    "end": ("nobody", None),
    "paid": True,
    "tree": {"children": [{"children": []}]},
}
codec = asn1tools.compile_files(str(Path(__file__).with_name("calls.asn")), "ber")
sys.stdout.buffer.write(
    codec.encode("Batch", {"sender": "x", "calls": [FIRST, SECOND]})
)
