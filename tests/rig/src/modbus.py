"""Meters 1 to 5 on one bus. Arguments: tcp, rtu-over-tcp or rtu; a port or device; a directory.

A meter is silent while the directory has a file `dead-ID`. Each request is printed.
"""

import asyncio
import struct
import sys
from pathlib import Path

from pymodbus import FramerType
from pymodbus.pdu import ModbusPdu
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

KIND, PLACE, DIRECTORY = sys.argv[1:]


def words(layout: str, *values: float | bytes) -> list[int]:
    packed = struct.pack(layout, *values)
    return list(struct.unpack(f">{len(packed) // 2}H", packed))


def meter(unit: int) -> SimDevice:
    holding = (
        words(">HhIf", 2300 + unit, -5, 70000, 49.98)
        + words(">f", 1.5)[::-1]
        + words(">Qd6sf", 2**64 - 1, 0.25, b"AB-12", float("nan"))
    )
    return SimDevice(
        unit,
        simdata=(
            [SimData(0, values=[True, False, True] + [False] * 13, datatype=DataType.BITS)],
            [SimData(0, values=[False, True] + [False] * 14, datatype=DataType.BITS)],
            [SimData(0, values=holding, datatype=DataType.REGISTERS)],
            [SimData(0, values=[7, 0x0102], datatype=DataType.REGISTERS)],
        ),
    )


def on_pdu(sending: bool, pdu: ModbusPdu) -> ModbusPdu:
    if not sending:
        print(f"read {pdu.dev_id} {pdu.function_code} {pdu.address} {pdu.count}")
    return pdu


def on_packet(sending: bool, packet: bytes) -> bytes:
    if sending and Path(DIRECTORY, f"dead-{packet[6 if KIND == 'tcp' else 0]}").exists():
        return b""
    return packet


async def main() -> None:
    meters = [meter(unit) for unit in range(1, 6)]
    server: ModbusSerialServer | ModbusTcpServer
    if KIND == "rtu":
        server = ModbusSerialServer(meters, port=PLACE, trace_pdu=on_pdu, trace_packet=on_packet)
    else:
        server = ModbusTcpServer(
            meters,
            framer=FramerType.SOCKET if KIND == "tcp" else FramerType.RTU,
            address=("127.0.0.1", int(PLACE)),
            trace_pdu=on_pdu,
            trace_packet=on_packet,
        )
    await server.serve_forever(background=True)
    print("ready")
    await asyncio.Event().wait()


asyncio.run(main())
