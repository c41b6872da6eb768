"""Prints three messages of python-ipfix: templates, a flow, and options."""

import io
import sys
from datetime import datetime
from ipaddress import ip_address

from ipfix import ie, message, template

ie.use_iana_default()
ie.use_5103_default()
ie.for_spec("site(35566/1)<string>[65535]")
ie.for_spec("secret(35566/2)<unsigned16>[2]")
FLOW: dict[str, object] = {
    "sourceIPv4Address": ip_address("10.1.2.3"),
    "destinationIPv6Address": ip_address("2001:db8::7"),
    "sourceMacAddress": bytes(range(10, 16)),
    "octetDeltaCount": 2**64 - 1,
    "reverseOctetDeltaCount": 7,
    "flowStartMilliseconds": datetime.fromisoformat("2024-01-05T01:02:03.500"),
    "samplingProbability": 0.25,
    "interfaceName": "é" * 200,
    "site": "plant",
    "secret": 258,
}
OPTIONS: dict[str, object] = {"meteringProcessId": 4, "ignoredPacketTotalCount": 9}

options = template.from_ielist(257, ie.spec_list(OPTIONS))
options.scopecount = 1
buffer, out = message.MessageBuffer(), io.BytesIO()
buffer.begin_export(odid=5)
buffer.add_template(template.from_ielist(256, ie.spec_list(FLOW)))
buffer.add_template(options)
buffer.write_message(out)
for number, record in ((256, FLOW), (257, OPTIONS)):
    buffer.begin_export(odid=5)
    buffer.export_ensure_set(number)
    buffer.export_namedict(record)
    buffer.write_message(out)
sys.stdout.buffer.write(out.getvalue())
