parameters:
  input_port: { env: INPUT_PORT }
  receiver_port: { env: RECEIVER_PORT }
processors:
  listen: { type: ListenSyslog, tcp_port: "#{input_port}" }
  encode:
    type: AttributesToJSON
    from: listen.success
    attributes_list: syslog.priority,syslog.timestamp,syslog.hostname,syslog.app_name,syslog.proc_id,syslog.msg_id,syslog.structured_data,syslog.msg
    include_core_attributes: false
    destination: flowfile-content
  lines:
    type: MergeContent
    from: encode
    minimum_number_of_entries: 1000
    max_bin_age: 1 sec
    delimiter_strategy: Text
    demarcator: "\n"
    drop: [original]
  send: { type: InvokeHTTP, from: lines.merged, http_method: POST, http_url: "http://127.0.0.1:#{receiver_port}/" }
