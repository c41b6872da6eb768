# Run with: weir test config/examples/mqtt-to-http.yml
tests:
  an alarm is sent alone:
    given:
      sensors: { text: too hot, attributes: { mqtt.topic: plant/7/alarm } }
    expect:
      uplink: too hot
      bundle.merged: nothing

  readings are bundled, one on each line:
    given:
      sensors:
        - { text: '{"celsius": 20.5}', attributes: { mqtt.topic: plant/7/boiler } }
        - { text: '{"celsius": 21}', attributes: { mqtt.topic: plant/7/boiler } }
    expect:
      uplink:
        json: |
          {"celsius": 20.5}
          {"celsius": 21}
        attributes: { merge.count: 2 }

  an alarm is sent again until the server takes it:
    given:
      sort.alarm: too hot
    replies:
      uplink: [retry, original]
    expect:
      uplink: { text: too hot, count: 2 }

  what the server refuses is kept as a dead letter:
    given:
      uplink: malformed
    replies:
      uplink: no_retry
    expect:
      dead_letters: malformed
