parameters:
  log_file: { env: LOG_FILE }
  receiver_port: { env: RECEIVER_PORT }
processors:
  tail: { type: TailFile, file_to_tail: "#{log_file}", result_mode: Flow file per batch }
  sort:
    type: QueryRecord
    from: tail
    record_reader:
      type: GrokReader
      grok_expressions: '^(?<remote>[^ ]*) (?<host>[^ ]*) (?<user>[^ ]*) \[(?<time>[^\]]*)\] "(?<method>[^ ]*) (?<path>[^ ]*) [^"]*" (?<status>[^ ]*) (?<size>[^ ]*) "(?<referer>[^"]*)" "(?<agent>[^"]*)"'
    record_writer: { type: JsonLinesWriter }
    include_zero_record_flowfiles: false
    dynamic:
      found: >-
        SELECT remote AS http_remote, host AS http_host, "user" AS http_user, "time" AS http_time,
        "method" AS http_method, path AS http_path, status AS http_status, size AS http_size,
        referer AS http_referer, agent AS http_agent, 'plant-7' AS site
        FROM FLOWFILE WHERE status <> '404'
  send: { type: InvokeHTTP, from: sort.found, http_method: POST, http_url: "http://127.0.0.1:#{receiver_port}/" }
