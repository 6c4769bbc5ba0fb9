# Routing for the alerts of rules.yml. Replace the two addresses under example.com.

route:
  receiver: on-call
  # Each alert is a message of its own. In a shared message, one probe's recovery would tell the
  # pager that all is resolved while another probe is only muted.
  group_by: ["..."]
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
    # Alerts about a probe. Alertmanager forgets an alert twice `repeat_interval` after its last
    # message, and then sends no "resolved". So that it remembers one through a long silence, the
    # first route sends only the opening and the end, and the second sends the reminders.
    # Keep their matchers the same: that gives their messages the same key at the pager.
    - matchers: ['watcher_alert=~".+"']
      receiver: on-call-and-ledger
      repeat_interval: 8760h
      continue: true
    - matchers: ['watcher_alert=~".+"']
      receiver: reminders
      group_wait: 4h

inhibit_rules:
  # The alert of a probe that is silenced, paused or in maintenance keeps firing, with no reminders.
  - source_matchers: ['alertname="WatcherMuted"']
    target_matchers: ['alertname!="WatcherMuted"', 'watcher_alert=~".+"']
    equal: [job, instance, probe, watcher_alert]
  # While the watcher is blind, reminders of its lesser troubles are noise. Those of incidents go
  # on: they are about your systems, and stay true.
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
        # If the watcher asks for a token, uncomment the next setting. With an `access` block
        # (docs/access.md), use a token with the role `metrics`, and not WATCHER_TOKEN.
        # http_config: {authorization: {credentials_file: /etc/prometheus/watcher-token}}

  - name: reminders
    webhook_configs:
      - <<: *pager
        send_resolved: false

  - name: deadman
    webhook_configs:
      - url: https://deadman.example.com/ping
        # A resolution would count as a sign of life.
        send_resolved: false

  - name: nobody
