# An OpenTelemetry Collector (the contrib distribution) that a team's laptops push to, over TLS and with a token.
#
#   COLLECTOR_SECRETS   a folder with cert.pem, key.pem, and tokens: one a line, written as USER:SECRET
#   LOGS_ENDPOINT       VictoriaLogs, if it is not at http://127.0.0.1:9428/insert/opentelemetry
#   METRICS_ENDPOINT    such as http://prometheus:9090/api/v1/otlp or http://mimir:8080/otlp
#   TRACES_ENDPOINT     such as http://tempo:4318
extensions:
  bearertokenauth:
    filename: ${env:COLLECTOR_SECRETS}/tokens

receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:COLLECTOR_ADDRESS:-0.0.0.0:4318}
        # Lets transform/user see the token.
        include_metadata: true
        auth:
          authenticator: bearertokenauth
        tls:
          cert_file: ${env:COLLECTOR_SECRETS}/cert.pem
          key_file: ${env:COLLECTOR_SECRETS}/key.pem

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024

  # The name in the token replaces the one that the sender gives. A token without a colon names nobody, so all that
  # it sends is of the user (unknown).
  transform/user:
    error_mode: propagate
    log_statements:
      - context: log
        statements:
          # VictoriaLogs would also take a field `user` from the resource, the body, or a second attribute.
          - keep_keys(resource.attributes, ["service.name"])
          - set(log.body, "") where IsMap(log.body)
          - delete_matching_keys(log.attributes, "^user$$")
          - set(log.attributes["user"], "(unknown)")
          - merge_maps(log.attributes, ExtractPatterns(otelcol.client.metadata["authorization"][0], "^Bearer (?P<user>[^:]+):"), "upsert")
    metric_statements:
      - set(datapoint.attributes["user"], "(unknown)")
      - merge_maps(datapoint.attributes, ExtractPatterns(otelcol.client.metadata["authorization"][0], "^Bearer (?P<user>[^:]+):"), "upsert")
    trace_statements:
      - set(span.attributes["user"], "(unknown)")
      - merge_maps(span.attributes, ExtractPatterns(otelcol.client.metadata["authorization"][0], "^Bearer (?P<user>[^:]+):"), "upsert")

# No queue, batch or retry. A laptop keeps its records and spans on disk until they are acknowledged, so the Collector
# must pass a back end's failure on, and not acknowledge what it holds only in memory.
exporters:
  otlp_http/logs:
    endpoint: ${env:LOGS_ENDPOINT:-http://127.0.0.1:9428/insert/opentelemetry}
    # VictoriaLogs then keeps each kind of record apart, and reads them faster.
    headers: { VL-Stream-Fields: "event_name,service.name,claude_agent.kind" }
    sending_queue: { enabled: false }
    retry_on_failure: { enabled: false }
  otlp_http/metrics:
    endpoint: ${env:METRICS_ENDPOINT:-http://127.0.0.1:9090/api/v1/otlp}
    sending_queue: { enabled: false }
    retry_on_failure: { enabled: false }
  otlp_http/traces:
    endpoint: ${env:TRACES_ENDPOINT:-http://tempo:4318}
    sending_queue: { enabled: false }
    retry_on_failure: { enabled: false }

service:
  extensions: [bearertokenauth]
  pipelines:
    logs:
      receivers: [otlp]
      processors: [memory_limiter, transform/user]
      exporters: [otlp_http/logs]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, transform/user]
      exporters: [otlp_http/metrics]
    traces:
      receivers: [otlp]
      processors: [memory_limiter, transform/user]
      exporters: [otlp_http/traces]
