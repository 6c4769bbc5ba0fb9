# promtool test rules fleet_test.yml
#
# A series has one value a minute, from time 0. The fleet `f` has the replicas `x` and `y`.

rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: An incident is one alert while one replica dies, then the other, and one returns
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1x2 0x27}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1x2 stale _x26}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1x2 stale _x26}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="x", probe="p", severity="critical", team="web"}', values: 1x2 stale _x26}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="x", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: _ 1 1 stale}
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1x11 0x7 1x10}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1x11 stale _x7 1x10}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1x11 stale _x7 1x10}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="y", probe="p", severity="critical", team="web"}', values: 1x11 stale _x7 1x10}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="y", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: _ _ 1x9 stale _x7 1x4 stale}
    alert_rule_test:
      - eval_time: 2m
        alertname: WatcherStaleRead
        exp_alerts:
          - exp_labels: {job: watcher, instance: f, probe: p, team: web, reason: stale_read, layer: read_path, severity: critical}
            exp_annotations:
              summary: Reads return data from before an acknowledged write.
              description: p read stale data for longer than it allows.
              changes: ""
              evidence: http://f/probes/p/evidence?layer=read_path
              runbook: http://f/runbooks#watcherstaleread
              runbook_url: http://f/runbooks#watcherstaleread
      - {eval_time: 7m, alertname: WatcherReplicaDown, exp_alerts: []}
      - eval_time: 8m
        alertname: WatcherReplicaDown
        exp_alerts:
          - exp_labels: {job: watcher, instance: f, fleet_replica: x, severity: warning}
            exp_annotations:
              summary: One replica of a fleet does not answer.
              description: x of f has given no watcher metrics for 5 minutes.
              page: http://f/
              runbook: http://f/runbooks#watcherreplicadown
              runbook_url: http://f/runbooks#watcherreplicadown
      - {eval_time: 12m, alertname: WatcherDown, exp_alerts: []}
      - eval_time: 13m
        alertname: WatcherDown
        exp_alerts:
          - exp_labels: {job: watcher, instance: f, severity: critical}
            exp_annotations:
              summary: The watcher does not answer, so nothing is being watched.
              description: f has given no watcher metrics for a minute.
              runbook: alerts/runbooks.md#watcherdown
              runbook_url: alerts/runbooks.md#watcherdown
    promql_expr_test:
      - {eval_time: 0m, expr: &alerts 'count by (alertname, alertstate, instance) (ALERTS{severity!="none"})', exp_samples: []}
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="f"}', value: 1}
      - eval_time: 7m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherReplicaDown", alertstate="pending", instance="f"}', value: 1}
      - eval_time: 19m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherReplicaDown", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherDown", alertstate="firing", instance="f"}', value: 1}
      - eval_time: 20m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherReplicaDown", alertstate="firing", instance="f"}', value: 1}
      - eval_time: 25m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherReplicaDown", alertstate="firing", instance="f"}', value: 1}
      # It fired at each of the 24 evaluations.
      - eval_time: 30m
        expr: sum(count_over_time(ALERTS{alertname="WatcherStaleRead", alertstate="firing"}[1d]))
        exp_samples: [{labels: '{}', value: 24}]

  - name: Replicas that die together are one alert
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1 0x10}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1 stale}
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1 0x10}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1 stale}
    promql_expr_test:
      - eval_time: 10m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherDown", alertstate="firing", instance="f"}', value: 1}

  - name: Lone watchers and a fleet with a probe of the same name are three alerts
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1}
      - {series: 'watcher_probe_info{job="watcher", instance="a", probe="p", severity="critical", team="web"}', values: 1}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: 1}
      - {series: 'up{job="watcher", instance="b"}', values: 1}
      - {series: 'watcher_build_info{job="watcher", instance="b"}', values: 1}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="b"}', values: 1}
      - {series: 'watcher_probe_info{job="watcher", instance="b", probe="p", severity="critical", team="web"}', values: 1}
      - {series: 'watcher_incident_open{job="watcher", instance="b", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: 1}
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="x", probe="p", severity="critical", team="web"}', values: 1}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="x", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: 1}
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="y", probe="p", severity="critical", team="web"}', values: 1}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="y", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: 1}
    promql_expr_test:
      - eval_time: 0m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="b"}', value: 1}
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="f"}', value: 1}

  - name: Links follow the external label
    interval: 1m
    external_labels: {watcher_url: "https://watcher.example.com"}
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1x2}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1x2}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1x2}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="x", probe="p", severity="critical", team="web"}', values: 1}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="x", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: 1}
    alert_rule_test:
      - eval_time: 0m
        alertname: WatcherStaleRead
        exp_alerts:
          - exp_labels: {job: watcher, instance: f, probe: p, team: web, reason: stale_read, layer: read_path, severity: critical}
            exp_annotations:
              summary: Reads return data from before an acknowledged write.
              description: p read stale data for longer than it allows.
              changes: ""
              evidence: https://watcher.example.com/probes/p/evidence?layer=read_path
              runbook: https://watcher.example.com/runbooks#watcherstaleread
              runbook_url: https://watcher.example.com/runbooks#watcherstaleread

  - name: A replica that has not yet seen a muting pages for nothing, and one that has not seen it end hides nothing
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1x2}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1x2}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1x2}
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1x2}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1x2}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1x2}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="x", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: _ 1 1}
      - {series: 'watcher_probe_muted{job="watcher", instance="f", fleet_replica="x", probe="p"}', values: 0 1 0}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="y", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: _ _ 1}
      - {series: 'watcher_probe_muted{job="watcher", instance="f", fleet_replica="y", probe="p"}', values: 0 0 1}
    promql_expr_test:
      - {eval_time: 1m, expr: *alerts, exp_samples: []}
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="f"}', value: 1}

  - name: A replica without its database makes nothing overdue, and resolves nothing when it is the last
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1x2 0x3}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1x2 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1x2 stale}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="x", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: 1x2 stale}
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1x6}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1x6}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1x6}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="y", probe="p", severity="critical", team="web"}', values: 1x6}
      - {series: 'watcher_store_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 0x6}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="y", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1x6}
    alert_rule_test:
      - eval_time: 0m
        alertname: WatcherStoreFailing
        exp_alerts:
          - exp_labels: {job: watcher, instance: f, severity: critical}
            exp_annotations:
              summary: The watcher cannot write to its database.
              description: f records no run, ping or incident on y until it can.
              page: http://f/
              runbook: http://f/runbooks#watcherstorefailing
              runbook_url: http://f/runbooks#watcherstorefailing
    promql_expr_test:
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherStoreFailing", alertstate="firing", instance="f"}', value: 1}
      - eval_time: 5m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherStoreFailing", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherReplicaDown", alertstate="pending", instance="f"}', value: 1}

  - name: One replica that restarts gives the fleet no time to catch up
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1x2}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1x2}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1x2}
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1x2}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1x2}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1x2}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="x", probe="p", severity="critical", team="web"}', values: 1x2}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="x", probe="q", reason="interrupted", layer="probe", severity="critical"}', values: _ 1 1}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="y", probe="p", severity="critical", team="web"}', values: 1x2}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="y", probe="q", reason="interrupted", layer="probe", severity="critical"}', values: _ 1 1}
      - {series: 'watcher_start_timestamp_seconds{job="watcher", instance="f", fleet_replica="x"}', values: 0x2}
      - {series: 'watcher_start_timestamp_seconds{job="watcher", instance="f", fleet_replica="y"}', values: -9000x2}
    promql_expr_test:
      - {eval_time: 0m, expr: *alerts, exp_samples: []}
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="f"}', value: 1}

  - name: A fleet that was down has time to catch up
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 0x4 1x20}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: _x5 1x20}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: _x5 1x20}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="x", probe="p", severity="critical", team="web"}', values: _x5 1x20}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="x", probe="q", reason="interrupted", layer="probe", severity="critical"}', values: _x5 1x20}
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 0x4 1x20}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: _x5 1x20}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: _x5 1x20}
      - {series: 'watcher_probe_info{job="watcher", instance="f", fleet_replica="y", probe="p", severity="critical", team="web"}', values: _x5 1x20}
      - {series: 'watcher_incident_open{job="watcher", instance="f", fleet_replica="y", probe="q", reason="interrupted", layer="probe", severity="critical"}', values: _x5 1x20}
    promql_expr_test:
      - {eval_time: 13m, expr: *alerts, exp_samples: []}
      - eval_time: 15m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="f"}', value: 1}

  - name: Every other alert is one too, with both replicas, one and none
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1x65 0x30}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1x65 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1x65 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="x", watcher_condition="WatcherLeftovers", probe="p", kind="http", team="web", severity="warning", watcher_alert="leftovers.180"}', values: 1x65 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="x", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1x65 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="x", watcher_condition="WatcherDegradedRising", probe="p", kind="http", team="web", severity="warning", watcher_alert="degraded.180"}', values: 1x65 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="x", watcher_condition="WatcherPromiseUncovered", promise="gone", tolerance="never", severity="warning"}', values: 1x65 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="x", watcher_condition="WatcherReviewOverdue", severity="warning"}', values: 1x65 stale}
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1x67 0x30}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1x67 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1x67 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="y", watcher_condition="WatcherLeftovers", probe="p", kind="http", team="web", severity="warning", watcher_alert="leftovers.180"}', values: 1x67 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="y", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1x67 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="y", watcher_condition="WatcherDegradedRising", probe="p", kind="http", team="web", severity="warning", watcher_alert="degraded.180"}', values: 1x67 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="y", watcher_condition="WatcherPromiseUncovered", promise="gone", tolerance="never", severity="warning"}', values: 1x67 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="y", watcher_condition="WatcherReviewOverdue", severity="warning"}', values: 1x67 stale}
    promql_expr_test:
      - eval_time: 65m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherDegradedRising", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherPromiseUncovered", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherReviewOverdue", alertstate="firing", instance="f"}', value: 1}
      - eval_time: 67m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherDegradedRising", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherPromiseUncovered", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherReviewOverdue", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherReplicaDown", alertstate="pending", instance="f"}', value: 1}
      - eval_time: 90m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherDegradedRising", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherPromiseUncovered", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherReviewOverdue", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherDown", alertstate="firing", instance="f"}', value: 1}
