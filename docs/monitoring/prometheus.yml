global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: xce
    authorization:
      credentials_file: xce.token
    static_configs:
      - targets: ["127.0.0.1:7300"]
  - job_name: services
    http_sd_configs:
      - url: http://127.0.0.1:7300/v1/discovery/prometheus?port=metrics
        refresh_interval: 15s
        authorization:
          type: Bearer  # Prometheus 2.42 has no default here.
          credentials_file: xce.token
    relabel_configs:
      - action: labelmap
        regex: __meta_xce_(owner|environment|service|instance)
