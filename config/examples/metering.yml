# yaml-language-server: $schema=../flow.schema.json
#
# Reads two meters on an RS-485 bus, sums up each minute, and sends what has changed as Sparkplug B.
# docs/metering.md explains it.
processors:
  meters:
    type: ReadModbus
    serial_device: /dev/ttyUSB0
    baud_rate: 9600
    devices: main=1, pump=2
    poll_interval: 5 sec
    record_writer: json
    registers: |
      name,      address, type,    scale, unit
      voltage,   40001,   uint16,  0.1,   V
      energy,    40003,   uint32,  0.001, kWh
      frequency, 40005,   float32, 1,     Hz
  minutes:
    type: AggregateRecord
    from: meters
    record_reader: json
    record_writer: json
    window: 1 min
  changes:
    type: FilterChanges
    from: minutes
    record_reader: json
    record_writer: json
    value_field: mean
    longest_silence: 15 min
    dynamic: { voltage: 1%, frequency: 0.05, energy: 0.1 }
  uplink:
    type: PublishSparkplug
    from: changes
    record_reader: json
    value_fields: mean, min, max, last
    broker_uri: ssl://broker.example.com
    group_id: plant
    edge_node_id: gateway-7
    primary_host_id: scada
