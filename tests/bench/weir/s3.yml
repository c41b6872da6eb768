parameters:
  log_file: { env: LOG_FILE }
  receiver_port: { env: RECEIVER_PORT }
processors:
  tail: { type: TailFile, file_to_tail: "#{log_file}" }
  parse:
    type: ExtractText
    from: tail
    enable_named_groups: true
    dynamic:
      http: '^(?<remote>[^ ]*) (?<host>[^ ]*) (?<user>[^ ]*) \[(?<time>[^\]]*)\] "(?<method>[^ ]*) (?<path>[^ ]*) [^"]*" (?<status>[^ ]*) (?<size>[^ ]*) "(?<referer>[^"]*)" "(?<agent>[^"]*)"'
    drop: [unmatched]
  sort:
    type: RouteOnAttribute
    from: parse.matched
    dynamic: { missing: "${http.status:equals('404')}" }
    drop: [missing]
  label: { type: UpdateAttribute, from: sort.unmatched, dynamic: { site: plant-7 } }
  encode:
    type: AttributesToJSON
    from: label
    attributes_list: http.remote,http.host,http.user,http.time,http.method,http.path,http.status,http.size,http.referer,http.agent,site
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
  send:
    type: PutS3Object
    from: lines.merged
    endpoint_override_url: "http://127.0.0.1:#{receiver_port}"
    access_key: bench
    secret_key: bench
    bucket: logs
    object_key: "access/${uuid}.jsonl"
