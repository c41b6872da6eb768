parameters:
  input_port: { env: INPUT_PORT }
  receiver_port: { env: RECEIVER_PORT }
processors:
  listen: { type: ListenSyslog, tcp_port: "#{input_port}", parse_messages: false, max_batch_size: 1000 }
  parse: { type: ConvertRecord, from: listen.success, record_reader: syslog5424, record_writer: { type: JsonLinesWriter } }
  send: { type: InvokeHTTP, from: parse, http_method: POST, http_url: "http://127.0.0.1:#{receiver_port}/" }
