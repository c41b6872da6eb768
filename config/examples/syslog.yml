# yaml-language-server: $schema=../flow.schema.json
#
# Takes syslog from this machine over TCP, drops debug messages, and posts the rest as lines of JSON.
processors:
  listen: { type: ListenSyslog, tcp_port: 5514 }
  sort:
    type: RouteOnAttribute
    from: listen.success
    dynamic: { debug: "${syslog.severity:equals(7)}" }
    drop: [debug]
  encode:
    type: AttributesToJSON
    from: sort.unmatched
    attributes_regular_expression: 'syslog\..*'
    include_core_attributes: false
    destination: flowfile-content
  bundle:
    type: MergeContent
    from: encode
    minimum_number_of_entries: 1000
    max_bin_age: 5 sec
    delimiter_strategy: Text
    demarcator: "\n"
  send: { type: InvokeHTTP, from: bundle.merged, http_method: POST, http_url: "https://example.com/syslog" }
