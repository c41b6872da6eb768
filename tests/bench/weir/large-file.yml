parameters:
  inbox: { env: INBOX }
  receiver_port: { env: RECEIVER_PORT }
processors:
  get: { type: GetFile, input_directory: "#{inbox}" }
  send: { type: InvokeHTTP, from: get, http_method: POST, http_url: "http://127.0.0.1:#{receiver_port}/" }
