# yaml-language-server: $schema=/usr/share/weir/flow.schema.json
#
# The flow of the weir service. This one logs the lines of one file, once, and sends nothing anywhere.
# Write yours in its place (`weir catalog` lists the processors), then:
#
#   sudo -u weir weir check /etc/weir/flow.yml
#   sudo service weir reload
#   sudo weir status --data-dir /var/lib/weir/data
processors:
  read:
    type: TailFile
    files_to_tail: /etc/os-release
  show:
    type: LogMessage
    from: read
    log_message: "the starter flow read a line of ${fileSize} bytes"
