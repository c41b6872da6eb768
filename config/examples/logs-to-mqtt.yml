# yaml-language-server: $schema=../flow.schema.json
#
# Publishes each line of an application's log files, through rotations, restarts and outages.
parameters:
  site: plant-7
processors:
  logs: { type: TailFile, base_directory: /var/log/app, files_to_tail: '.*\.log' }
  publish:
    type: PublishMQTT
    from: logs
    broker_uri: "ssl://broker.example.com:8883"
    topic: "#{site}/logs"
