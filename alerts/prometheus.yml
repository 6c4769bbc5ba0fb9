# A Prometheus on the same machine as the watcher and Alertmanager.

global:
  # Both add to the time that a fault stays unseen.
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  # The rules look for this name.
  - job_name: watcher
    # With WATCHER_TOKEN set:
    # authorization: {credentials_file: /etc/prometheus/watcher-token}
    static_configs:
      - targets: ["127.0.0.1:9810"]
