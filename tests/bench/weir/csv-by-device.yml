parameters:
  inbox: { env: INBOX }
  receiver_port: { env: RECEIVER_PORT }
processors:
  get: { type: GetFile, input_directory: "#{inbox}" }
  sort:
    type: PartitionRecord
    from: get
    record_reader: csv
    record_writer: { type: JsonLinesWriter }
    dynamic: { device: /device }
  send: { type: InvokeHTTP, from: sort, http_method: POST, http_url: "http://127.0.0.1:#{receiver_port}/" }
