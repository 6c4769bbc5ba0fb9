# Routing for the alerts of rules.yml. Replace the two addresses under example.com.

route:
  receiver: on-call
  # Probes that fail alike on one watcher arrive as one message.
  group_by: [alertname, job, instance, severity]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h
  routes:
    - matchers: ['alertname="WatcherWatchdog"']
      receiver: deadman
      group_wait: 0s
      repeat_interval: 1m
    # No one is told of these, so the ledger must not say that someone was.
    - matchers: ['severity="info"']
      receiver: nobody
    # Only incidents have a layer.
    - matchers: ['probe=~".+"', 'layer=~".+"']
      receiver: on-call-and-ledger

# While the watcher is blind, reminders of its lesser troubles are noise. Incidents are never
# inhibited: they are about your systems, and stay true.
inhibit_rules:
  - source_matchers: ['alertname=~"WatcherDown|WatcherStoreFailing"']
    target_matchers: ['alertname=~"WatcherProbeOverdue|WatcherLeftovers|WatcherReloadFailed"']
    equal: [job, instance]

receivers:
  - name: on-call
    webhook_configs:
      - &pager
        url: https://pager.example.com/alerts
        send_resolved: true

  - name: on-call-and-ledger
    webhook_configs:
      - *pager
      # Stamps `notified_at`. With several watchers, give each a receiver like this one, and a
      # route that matches its `instance`. A fleet needs one, at its shared address.
      - url: http://127.0.0.1:9810/api/v1/alertmanager
        send_resolved: false
        # With WATCHER_TOKEN set:
        # http_config: {authorization: {credentials_file: /etc/prometheus/watcher-token}}

  - name: deadman
    webhook_configs:
      - url: https://deadman.example.com/ping
        # A resolution would count as a sign of life.
        send_resolved: false

  - name: nobody
