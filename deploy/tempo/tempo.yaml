# Tempo 3 in one process, on local disk.
server:
  http_listen_port: 3200

distributor:
  receivers:
    otlp:
      protocols:
        http:
          endpoint: 0.0.0.0:4318

# A turn's spans are sent when it closes, and history is sent later still. Without the slack in both places,
# Tempo files a span that is over two minutes old under the time when it arrived.
live_store:
  # Tempo deletes a write-ahead block, flushed or not, once its latest span is this old. By default a block that holds
  # only history can go before it is stored. This costs a second copy of each block on disk.
  complete_block_timeout: 744h
  wal:
    path: /var/tempo/live-store/traces
    ingestion_time_range_slack: 744h

query_frontend:
  search:
    # The dashboards' links search their own range, and by default Tempo refuses more than 168 hours.
    max_duration: 744h

storage:
  trace:
    backend: local
    local:
      path: /var/tempo/blocks
    wal:
      path: /var/tempo/wal
      ingestion_time_range_slack: 744h

overrides:
  defaults:
    ingestion:
      # Past this many live traces, Tempo drops new ones after it has answered 200. Each exporter keeps to 8,000
      # (--otlp-max-live-traces), so this lets a dozen send their history at once. The default is 10,000.
      max_traces_per_user: 100000
    global:
      # Tempo drops the spans past this size, by default 5 MB. A turn stays below that, but a pipeline's trace holds up to
      # 1 MB from each machine that runs one of its jobs. This is room for 256, the most in a matrix of GitHub's.
      max_bytes_per_trace: 256000000
    compaction:
      block_retention: 744h

usage_report:
  reporting_enabled: false
