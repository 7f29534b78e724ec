# Nothing is scraped: exporters push to /api/v1/otlp, which --web.enable-otlp-receiver opens.
global:
  evaluation_interval: 30s

storage:
  tsdb:
    # Takes pushes that were held up on the way, or that come from a laptop whose clock is behind.
    out_of_order_time_window: 30m

rule_files:
  - alerts.yml
  - team.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]
