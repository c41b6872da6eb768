"""Prints the events of the first chunk of a log as python-evtx reads them."""

import sys
from itertools import islice

from Evtx.Evtx import Evtx

with Evtx(sys.argv[1]) as log:
    print("<Events>")
    for chunk in islice(log.chunks(), 1):
        for record in chunk.records():
            print(record.xml())
    print("</Events>")
