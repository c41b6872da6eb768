# yaml-language-server: $schema=../flow.schema.json
#
# Reads the lines of a file that every Linux has, queues them, and delivers them in bundles to weir-demo/out.
#
#   weir run config/examples/quickstart.yml --data-dir weir-demo/data --until-idle
#
# A second run reads nothing, since weir remembers how far it got. Remove weir-demo to start again.
processors:
  read:
    type: TailFile
    files_to_tail: /etc/os-release
  parse:
    type: ExtractText
    from: read
    dynamic: { setting: '^(\w+)=' }
  show:
    type: LogMessage
    from: [parse.matched, parse.unmatched]
    log_message: "queued ${setting:replaceNull('a comment')} (${fileSize} bytes)"
  bundle:
    type: MergeContent
    from: show
    minimum_number_of_entries: 5
    maximum_number_of_entries: 5
    max_bin_age: 1 sec
    delimiter_strategy: Text
    demarcator: "\n"
    footer: "\n"
  write:
    type: PutFile
    from: bundle.merged
    directory: weir-demo/out
  report:
    type: LogMessage
    from: write
    log_message: "delivered ${merge.count} lines to weir-demo/out/${filename}"
