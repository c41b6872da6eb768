# A weir flow. It makes up a reading every five seconds, writes it to weir-out/ and logs that.
#
#   weir check FLOW                       finds mistakes
#   weir run FLOW --data-dir weir-data    runs it, until Ctrl-C
#   weir status --data-dir weir-data      says where the data is
#   weir catalog [TYPE]                   lists the types, or one's properties and outputs

agent:
  # The disk space for queues. When it is used up, sources wait; nothing is dropped.
  quota: 100 MB

# Any value below can use these, as "#{site}".
parameters:
  site: plant-7

processors:
  # The source. For real data, replace it with one such as:
  #   readings: { type: ConsumeMQTT, broker_uri: "tcp://localhost:1883", topic_filter: "plant/#" }
  #   readings: { type: TailFile, files_to_tail: /var/log/app.log }
  readings:
    type: GenerateFlowFile
    schedule: 5 sec
    custom_text: '{"sensor": "boiler", "celsius": ${random():mod(40):plus(50)}}'

  # An item is content and attributes. `from` names where items come from, and puts a queue there.
  label:
    type: UpdateAttribute
    from: readings
    dynamic:
      filename: "#{site}-${uuid}.json"

  # The sink. While its destination is down, items wait on disk. To send them to a server instead:
  #   deliver:
  #     type: InvokeHTTP
  #     from: label
  #     http_method: POST
  #     http_url: https://example.com/ingest
  #     request_username: gateway
  #     request_password: { file: uplink.secret }
  deliver:
    type: PutFile
    from: label
    directory: weir-out

  report:
    type: LogMessage
    from: deliver
    log_message: "delivered ${filename}"
