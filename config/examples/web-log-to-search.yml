# yaml-language-server: $schema=../flow.schema.json
#
# Indexes a web server's access log, with one index for each country of its visitors.
# The environment variables WEB_LOG, COUNTRY_TABLE and SEARCH_URL replace the defaults below.
processors:
  log:
    type: TailFile
    files_to_tail: "${WEB_LOG:replaceNull('/var/log/nginx/access.log')}"
    result_mode: Flow file per batch
  locate:
    type: LookupRecord
    from: log
    record_reader:
      type: GrokReader
      grok_expressions: "%{COMBINEDAPACHELOG}"
      no_match_behavior: raw-line
    record_writer: json
    lookup_service:
      type: IPLookupService
      maxmind_database_file: "${COUNTRY_TABLE:replaceNull('config/examples/countries.mmdb')}"
    dynamic: { ip: /clientip }
    result_recordpath: /client
  by_country:
    type: PartitionRecord
    from: locate
    record_reader: json
    record_writer: json
    dynamic: { country: /client/geo/country/isoCode }
  index:
    type: PutElasticsearchRecord
    from: by_country.success
    record_reader: json
    index: "web-${country:replaceNull('unknown'):toLower()}"
    timestamp_record_path: toDate(/timestamp, 'dd/MMM/yyyy:HH:mm:ss Z')
    client_service:
      type: ElasticSearchClientServiceImpl
      http_hosts: "${SEARCH_URL:replaceNull('http://localhost:9200')}"
      suppress_null_and_empty_values: always-suppress
      enable_compression: true
