# yaml-language-server: $schema=../flow.schema.json
#
# Forwards sensor readings in bundles. Alarms go one by one, and overtake any backlog after an outage.
# The password comes from the environment variable UPLINK_PASSWORD.
agent:
  quota: 500 MB
processors:
  sensors: { type: ConsumeMQTT, broker_uri: "tcp://localhost:1883", topic_filter: "plant/#" }
  sort:
    type: RouteOnAttribute
    from: sensors
    dynamic: { alarm: "${mqtt.topic:endsWith('/alarm')}" }
  bundle:
    type: MergeContent
    from: sort.unmatched
    minimum_number_of_entries: 1000
    max_bin_age: 5 sec
    delimiter_strategy: Text
    demarcator: "\n"
  uplink:
    type: InvokeHTTP
    from: [{ output: sort.alarm, priority: high }, bundle.merged]
    http_method: POST
    http_url: https://example.com/ingest
    request_username: gateway
    request_password: { env: UPLINK_PASSWORD }
