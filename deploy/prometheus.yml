# The Prometheus of compose.yaml.

global:
  # Both add to the time that a fault stays unseen.
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [/etc/prometheus/rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: watcher
    authorization: {credentials_file: /run/secrets/watcher-token}
    static_configs:
      - targets: ["watcher:9810"]
        # Alerts and dashboards link to this, so it is the address that a browser can reach.
        labels: {instance: "127.0.0.1:9810"}
