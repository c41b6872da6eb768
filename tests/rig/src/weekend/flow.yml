agent: { quota: 1 G }
parameters:
  broker_port: { env: BROKER_PORT }
  uplink_port: { env: UPLINK_PORT }
processors:
  sensors: { type: ConsumeMQTT, broker_uri: "tcp://127.0.0.1:#{broker_port}", topic_filter: "plant/#" }
  sort:
    type: RouteOnAttribute
    from: sensors
    dynamic: { alarm: "${mqtt.topic:endsWith('/alarm')}" }
  # An alarm cannot overtake a request that has begun, and 500 readings take three seconds at 256 kbit/s.
  lines:
    type: MergeContent
    from: sort.unmatched
    minimum_number_of_entries: 500
    maximum_number_of_entries: 500
    max_bin_age: 1 sec
    delimiter_strategy: Text
    demarcator: "\n"
    drop: [original]
  uplink:
    type: InvokeHTTP
    from: [{ output: sort.alarm, priority: high }, { output: lines.merged, order: live_first }]
    http_method: POST
    http_url: "http://127.0.0.1:#{uplink_port}/"
# The line sets the speed, and the agent is not told of it.
links:
  modem: { sinks: uplink, monthly_budget: 10 GB }
