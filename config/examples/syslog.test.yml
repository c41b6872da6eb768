# Run with: weir test config/examples/syslog.yml
tests:
  debug messages are dropped:
    given:
      listen.success: { attributes: { syslog.severity: 7, syslog.body: tick } }
    expect:
      sort.debug: { count: 1 }
      send: nothing

  other messages become JSON:
    given:
      listen.success: { attributes: { syslog.severity: 3, syslog.body: disk failed } }
    expect:
      send:
        json: '{"syslog.body": "disk failed", "syslog.severity": "3"}'
