# The flow that wrote `data`, with weir 0.1.0 (store format 1, agent format 1), before it was killed.
agent: { quota: 512 KB }
processors:
  files: { type: GetFile, input_directory: in, polling_interval: 50 ms }
  tidy: { type: UpdateAttribute, from: files, delete_attributes_expression: 'file\..*|absolute\.path' }
  parse:
    type: EvaluateJsonPath
    from: tidy
    destination: flowfile-attribute
    dynamic: { reading: $.reading }
    drop: unmatched
  count:
    type: UpdateAttribute
    from: parse.matched
    store_state: true
    stateful_variables_initial_value: 0
    dynamic: { number: "${getStateValue('number'):plus(1)}", filename: "${getStateValue('number'):plus(1)}.json" }
  save: { type: PutFile, from: count, directory: out, schedule: { cron: '0 0 0 29 2 ?' } }
