# promtool test rules rules_test.yml
#
# A series has one value a minute, from time 0. The watchers are `a` and `b`.

rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: A healthy watcher fires only the watchdog
    interval: 1m
    input_series:
      - &up {series: 'up{job="watcher", instance="a"}', values: 1x60}
      - &build {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x60}
      - &evaluating {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1x60}
      - &info {series: 'watcher_probe_info{job="watcher", instance="a", probe="p", severity="critical", team="web"}', values: 1x60}
      - &started_long_ago {series: 'watcher_start_timestamp_seconds{job="watcher", instance="a"}', values: -9000x60}
      - {series: 'watcher_store_healthy{job="watcher", instance="a"}', values: 1x60}
      - {series: 'watcher_config_last_reload_successful{job="watcher", instance="a"}', values: 1x60}
    alert_rule_test:
      - eval_time: 30m
        alertname: WatcherWatchdog
        exp_alerts:
          - exp_labels: {severity: none}
            exp_annotations:
              summary: This alert always fires, to show that alerts get through.
              description: Send it to a service that pages when it stops coming.
              runbook: alerts/runbooks.md#watcherwatchdog
              runbook_url: alerts/runbooks.md#watcherwatchdog
    promql_expr_test:
      - {eval_time: 30m, expr: &alerts 'count by (alertname, alertstate, instance) (ALERTS{severity!="none"})', exp_samples: []}

  - name: One dead watcher of two is down after a minute
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1 0 0 1}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1 stale _ 1}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1 stale _ 1}
      - {series: 'up{job="watcher", instance="b"}', values: 1x3}
      - {series: 'watcher_build_info{job="watcher", instance="b"}', values: 1x3}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="b"}', values: 1x3}
    alert_rule_test:
      - {eval_time: 1m, alertname: WatcherDown, exp_alerts: []}
      - eval_time: 2m
        alertname: WatcherDown
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, severity: critical}
            exp_annotations:
              summary: The watcher does not answer, so nothing is being watched.
              description: a has given no watcher metrics for a minute.
              runbook: alerts/runbooks.md#watcherdown
              runbook_url: alerts/runbooks.md#watcherdown
    promql_expr_test:
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherDown", alertstate="pending", instance="a"}', value: 1}
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherDown", alertstate="firing", instance="a"}', value: 1}
      - {eval_time: 3m, expr: *alerts, exp_samples: []}

  - name: Another program at the watcher's address is no watcher
    interval: 1m
    input_series:
      - *up
    promql_expr_test:
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherDown", alertstate="firing", instance="a"}', value: 1}

  - name: A job without a target is missing
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1 stale}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1 stale}
    alert_rule_test:
      - {eval_time: 0m, alertname: WatcherMissing, exp_alerts: []}
      - eval_time: 6m
        alertname: WatcherMissing
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, severity: critical}
            exp_annotations:
              summary: Prometheus has no target for a watcher.
              description: The job watcher has had no target at a for 5 minutes.
              runbook: alerts/runbooks.md#watchermissing
              runbook_url: alerts/runbooks.md#watchermissing
    promql_expr_test:
      - eval_time: 5m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherMissing", alertstate="pending", instance="a"}', value: 1}

  - name: A failing store fires at once, and an interrupted probe does not until it has had time to run
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - *info
      - *started_long_ago
      - {series: 'watcher_store_healthy{job="watcher", instance="a"}', values: 1 0x19 1x30}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="q", reason="interrupted", layer="probe", severity="critical"}', values: _ _ 1x58}
    alert_rule_test:
      - {eval_time: 0m, alertname: WatcherStoreFailing, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherStoreFailing
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, severity: critical}
            exp_annotations:
              summary: The watcher cannot write to its database.
              description: a records no run, ping or incident until it can.
              page: http://a/
              runbook: http://a/runbooks#watcherstorefailing
              runbook_url: http://a/runbooks#watcherstorefailing
    promql_expr_test:
      - eval_time: 20m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStoreFailing", alertstate="firing", instance="a"}', value: 1}
      - {eval_time: 29m, expr: *alerts, exp_samples: []}
      - eval_time: 31m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="a"}', value: 1}

  - name: A refused config fires at once
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - {series: 'watcher_config_last_reload_successful{job="watcher", instance="a"}', values: 1 0 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: WatcherReloadFailed, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherReloadFailed
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, severity: warning}
            exp_annotations:
              summary: The watcher refused its new config.
              description: a runs on its old config, and would not start again.
              page: http://a/
              runbook: http://a/runbooks#watcherreloadfailed
              runbook_url: http://a/runbooks#watcherreloadfailed
      - {eval_time: 2m, alertname: WatcherReloadFailed, exp_alerts: []}

  - name: Incidents in four layers fire at once with the probe's labels
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - *info
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: _ 1 1 1 stale}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="missed_run", layer="job", severity="critical", team="web"}', values: _ 1 1 1 stale}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="unclassified", layer="unknown", severity="info", team="web"}', values: _ 1 1 1 stale}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="warning", team="web"}', values: _ 1 1 1 stale}
      - {series: 'watcher_probe_muted{job="watcher", instance="a", probe="p"}', values: 0 0 0 0 0}
    alert_rule_test:
      - {eval_time: 0m, alertname: WatcherStaleRead, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherStaleRead
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, probe: p, team: web, reason: stale_read, layer: read_path, severity: critical}
            exp_annotations:
              summary: Reads return data from before an acknowledged write.
              description: p read stale data for longer than it allows.
              changes: ""
              evidence: http://a/probes/p/evidence?layer=read_path
              runbook: http://a/runbooks#watcherstaleread
              runbook_url: http://a/runbooks#watcherstaleread
      - {eval_time: 0m, alertname: WatcherMissedRun, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherMissedRun
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, probe: p, team: web, reason: missed_run, layer: job, severity: critical}
            exp_annotations:
              summary: A scheduled job did not report.
              description: p gave no signal before its grace ended.
              changes: ""
              evidence: http://a/probes/p/evidence?layer=job
              runbook: http://a/runbooks#watchermissedrun
              runbook_url: http://a/runbooks#watchermissedrun
      - {eval_time: 0m, alertname: WatcherUnclassifiedFailure, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherUnclassifiedFailure
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, probe: p, team: web, reason: unclassified, layer: unknown, severity: info}
            exp_annotations:
              summary: A probe fails in a way that no rule explains.
              description: p fails with unclassified, in no known layer.
              changes: ""
              evidence: http://a/probes/p/evidence?layer=unknown
              runbook: http://a/runbooks#watcherunclassifiedfailure
              runbook_url: http://a/runbooks#watcherunclassifiedfailure
      - {eval_time: 0m, alertname: WatcherIncident, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherIncident
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, probe: p, team: web, reason: timeout, layer: service, severity: warning}
            exp_annotations:
              summary: A probe has an open incident.
              description: p fails with timeout (service).
              changes: ""
              evidence: http://a/probes/p/evidence?layer=service
              runbook: http://a/runbooks#watcherincident
              runbook_url: http://a/runbooks#watcherincident
    promql_expr_test:
      - eval_time: 3m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherMissedRun", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherUnclassifiedFailure", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="a"}', value: 1}
      - {eval_time: 4m, expr: *alerts, exp_samples: []}

  - name: A drift is one alert, which says what drifted and what changed
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="drifted", layer="trend", severity="warning"}', values: _ 1 stale}
      - {series: 'watcher_incident_info{job="watcher", instance="a", probe="p", layer="trend", drift="duration is 2 s", changes="header x-release: v41 → v42"}', values: _ 1 stale}
      - {series: 'watcher_incident_info{job="watcher", instance="b", probe="p", layer="trend", drift="elsewhere"}', values: 1x2}
      - {series: 'watcher_drift_ratio{job="watcher", instance="a", probe="p", series="duration"}', values: 9x2}
    alert_rule_test:
      - {eval_time: 0m, alertname: WatcherDrift, exp_alerts: []}
      - {eval_time: 1m, alertname: WatcherIncident, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherDrift
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, probe: p, reason: drifted, layer: trend, severity: warning}
            exp_annotations:
              summary: Nothing fails, but a probe's series has changed and stayed changed.
              description: "p has drifted: duration is 2 s"
              changes: "header x-release: v41 → v42"
              page: http://a/probes/p#drift
              runbook: http://a/runbooks#watcherdrift
              runbook_url: http://a/runbooks#watcherdrift
      - {eval_time: 2m, alertname: WatcherDrift, exp_alerts: []}

  - name: Renamed faults fit one rule each, and need neither the info nor the muted series
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="cdn_lag", layer="read_path", severity="critical", team="web"}', values: 1x60}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="stale_read", layer="unknown", severity="critical", team="web"}', values: 1x60}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="q", reason="missed_run", layer="unknown", severity="critical"}', values: 1x60}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="job_failed", layer="job", severity="critical", team="web"}', values: 1x60}
    promql_expr_test:
      - eval_time: 0m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="a"}', value: 2}
          - {labels: '{alertname="WatcherUnclassifiedFailure", alertstate="firing", instance="a"}', value: 2}

  - name: One watcher's silence does not mute another's probe of the same name
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - *info
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="critical", team="web"}', values: 1x60}
      - {series: 'watcher_probe_muted{job="watcher", instance="a", probe="p"}', values: 1}
      - {series: 'watcher_probe_info{job="watcher", instance="b", probe="p", severity="critical", team="web"}', values: 1x60}
      - {series: 'watcher_incident_open{job="watcher", instance="b", probe="p", reason="timeout", layer="service", severity="critical", team="web"}', values: 1x60}
    promql_expr_test:
      - eval_time: 0m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="b"}', value: 1}

  - name: A new reason, and a second round of the same, each get an alert beside the first
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="too_slow", layer="service", severity="critical", watcher_alert="1"}', values: 1x2}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="critical", watcher_alert="2"}', values: _ 1 1}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="critical", watcher_round="2", watcher_alert="3"}', values: _ _ 1}
    promql_expr_test:
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="a"}', value: 3}

  - name: A parent holds back a new alert, and takes back none that is firing
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="stale_read", layer="read_path", severity="critical", watcher_alert="1"}', values: 1x3}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="critical", watcher_alert="2"}', values: _ 1x2}
      - {series: 'watcher_probe_muted{job="watcher", instance="a", probe="p"}', values: 0 1 1 0}
      - {series: 'watcher_probe_muted_by_parent{job="watcher", instance="a", probe="p"}', values: _ 1 1 stale}
    promql_expr_test:
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="a"}', value: 1}
      - eval_time: 3m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="a"}', value: 1}

  - name: A dead watcher resolves nothing and adds one alert, and its return repeats nothing
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x20 0x29 1x4}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x20 stale _x29 1x3}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1x20 stale _x29 1x3}
      - {series: 'watcher_probe_info{job="watcher", instance="a", probe="p", severity="critical", team="web"}', values: 1x20 stale _x29 1x3}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="stale_read", layer="read_path", severity="critical", team="web"}', values: 1x20 stale _x29 1 stale}
      - {series: 'watcher_start_timestamp_seconds{job="watcher", instance="a"}', values: -9000x20 stale _x29 3050x3}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherLeftovers", probe="p", kind="http", team="web", severity="warning", watcher_alert="leftovers.180"}', values: 1x20 stale _x29 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1x20 stale _x29 1 stale}
    promql_expr_test:
      - eval_time: 50m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherDown", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
      - eval_time: 51m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStaleRead", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
      - {eval_time: 52m, expr: *alerts, exp_samples: []}

  - name: After a restart, probes have ten minutes to catch up, once
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - *info
      - {series: 'watcher_start_timestamp_seconds{job="watcher", instance="a"}', values: 0x10 660x5}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="q", reason="interrupted", layer="probe", severity="critical"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 9m, expr: *alerts, exp_samples: []}
      - eval_time: 10m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="a"}', value: 1}
      - eval_time: 12m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="a"}', value: 1}

  - name: After a suspend, they have the same
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 0x4 1x20}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: _x5 1x20}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: _x5 1x20}
      - {series: 'watcher_probe_info{job="watcher", instance="a", probe="p", severity="critical", team="web"}', values: _x5 1x20}
      - {series: 'watcher_start_timestamp_seconds{job="watcher", instance="a"}', values: _x5 -9000x20}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="q", reason="interrupted", layer="probe", severity="critical"}', values: _x5 1x20}
    promql_expr_test:
      - {eval_time: 13m, expr: *alerts, exp_samples: []}
      - eval_time: 15m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="a"}', value: 1}

  - name: A watcher that keeps restarting cannot hide interrupted probes
    interval: 1m
    input_series:
      - *up
      - *build
      - *evaluating
      - *info
      - {series: 'watcher_start_timestamp_seconds{job="watcher", instance="a"}', values: 0+60x60}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="q", reason="interrupted", layer="probe", severity="critical"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 3m, expr: *alerts, exp_samples: []}
      - eval_time: 4m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", alertstate="firing", instance="a"}', value: 1}
