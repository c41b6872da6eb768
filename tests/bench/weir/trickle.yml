# Readings come by HTTP, where the sender itself sees each acknowledgement. A broker would hide them.
parameters:
  input_port: { env: INPUT_PORT }
  receiver_port: { env: RECEIVER_PORT }
processors:
  sensors: { type: ListenHTTP, listening_port: "#{input_port}", base_path: readings }
  lines:
    type: MergeContent
    from: sensors
    minimum_number_of_entries: 1000
    max_bin_age: 1 sec
    delimiter_strategy: Text
    demarcator: "\n"
    drop: [original]
  send: { type: InvokeHTTP, from: lines.merged, http_method: POST, http_url: "http://127.0.0.1:#{receiver_port}/" }
