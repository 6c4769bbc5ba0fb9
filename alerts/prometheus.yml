# A Prometheus on the same machine as the watcher and Alertmanager.

global:
  # Both add to the time that a fault stays unseen.
  scrape_interval: 15s
  evaluation_interval: 15s
  # Where the links in alerts lead, if not to http://INSTANCE. No slash at the end.
  # external_labels: {watcher_url: "https://watcher.example.com"}

rule_files: [rules.yml]

alerting:
  alert_relabel_configs:
    - {action: labeldrop, regex: watcher_url}
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  # The rules look for this name.
  - job_name: watcher
    # If the watcher asks for a token, uncomment the next setting. With an `access` block
    # (docs/access.md), use a token with the role `metrics`, and not WATCHER_TOKEN.
    # authorization: {credentials_file: /etc/prometheus/watcher-token}
    static_configs:
      - targets: ["127.0.0.1:9810"]
      # The replicas of a fleet are one instance, named for the address that they share:
      # - targets: ["one.example.com:9810", "two.example.com:9810"]
      #   labels: {instance: watcher.example.com}
    relabel_configs:
      # A target that was given an instance keeps its own address in this label.
      - source_labels: [instance, __address__]
        regex: .+;(.+)
        target_label: fleet_replica
