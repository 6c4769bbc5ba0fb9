# promtool test rules lasting_test.yml
#
# An alert that has fired lasts until its fault is over. A series has one value a minute.

rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: Muting resolves nothing, holds back a new alert, and ends its inhibition with the alert
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x20}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x20}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1x20}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="critical", watcher_alert="1"}', values: 1x3 stale}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="server_error", layer="service", severity="critical", watcher_alert="2"}', values: _ _ 1x4}
      - {series: 'watcher_probe_muted{job="watcher", instance="a", probe="p"}', values: 0 1x4 0}
    alert_rule_test:
      - {eval_time: 0m, alertname: WatcherMuted, exp_alerts: []}
      - eval_time: 3m
        alertname: WatcherMuted
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, probe: p, watcher_alert: "1", severity: info}
            exp_annotations:
              summary: A probe was muted while its alert was firing.
              description: p still has a fault, but sends no reminders while it is muted.
              page: http://a/probes/p
              runbook: http://a/runbooks#watchermuted
              runbook_url: http://a/runbooks#watchermuted
    promql_expr_test:
      - eval_time: 0m
        expr: &alerts 'count by (alertname, instance) (ALERTS{alertstate="firing", severity!="none"})'
        exp_samples:
          - {labels: '{alertname="WatcherIncident", instance="a"}', value: 1}
      - eval_time: 3m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherMuted", instance="a"}', value: 1}
      - {eval_time: 4m, expr: *alerts, exp_samples: []}
      - eval_time: 6m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", instance="a"}', value: 1}

  - name: Muting resolves none of a probe's other alerts either
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x40}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x40}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1x40}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherLeftovers", probe="p", kind="http", team="web", severity="warning", watcher_alert="leftovers.180"}', values: 1x40}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1x40}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherDegradedRising", probe="p", kind="http", team="web", severity="warning", watcher_alert="degraded.180"}', values: 1x40}
      - {series: 'watcher_probe_muted{job="watcher", instance="a", probe="p"}', values: 0x32 1x7}
    promql_expr_test:
      - eval_time: 40m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDegradedRising", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherMuted", instance="a"}', value: 3}

  - name: A muted alert stays inhibited while its watcher is down
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1 1 0x5}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1 1 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1 1 stale}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="critical", watcher_alert="1"}', values: 1 1 stale}
      - {series: 'watcher_probe_muted{job="watcher", instance="a", probe="p"}', values: 0 1 stale}
    promql_expr_test:
      - eval_time: 5m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherMuted", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDown", instance="a"}', value: 1}

  - name: A renamed fault keeps the alert that it had
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x20}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x20}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1x20}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="unclassified", layer="unknown", severity="critical", watcher_alert="1"}', values: 1 stale}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="cdn_lag", layer="read_path", severity="critical", watcher_alert="1"}', values: _ 1 1 stale}
    promql_expr_test:
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherUnclassifiedFailure", instance="a"}', value: 1}
      - {eval_time: 3m, expr: *alerts, exp_samples: []}

  - name: A new severity gets an alert of its own, and both end with the incident
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x20}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x20}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1x20}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="warning", watcher_alert="1"}', values: 1 stale}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="critical", watcher_alert="1"}', values: _ 1 1 stale}
    promql_expr_test:
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", instance="a"}', value: 2}
      - {eval_time: 3m, expr: *alerts, exp_samples: []}

  - name: One watcher of two drops out of service discovery, and returns without its incident
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1 stale _x8 1x2}
      - {series: 'watcher_build_info{job="watcher", instance="a", database_id="1"}', values: 1 stale _x8 1x2}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1 stale _x8 1x2}
      - {series: 'up{job="watcher", instance="b"}', values: 1x20}
      - {series: 'watcher_build_info{job="watcher", instance="b", database_id="2"}', values: 1x20}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="b"}', values: 1x20}
      - {series: 'watcher_incident_open{job="watcher", instance="a", probe="p", reason="timeout", layer="service", severity="critical", watcher_alert="1"}', values: 1 stale}
    promql_expr_test:
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", instance="a"}', value: 1}
      - eval_time: 9m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherIncident", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherMissing", instance="a"}', value: 1}
      - {eval_time: 10m, expr: *alerts, exp_samples: []}

  - name: A watcher that moves to another address is not missing
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1 stale}
      - {series: 'watcher_build_info{job="watcher", instance="a", database_id="1"}', values: 1 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1 stale}
      - {series: 'up{job="watcher", instance="b"}', values: _ _ 1x20}
      - {series: 'watcher_build_info{job="watcher", instance="b", database_id="1"}', values: _ _ 1x20}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="b"}', values: _ _ 1x20}
    promql_expr_test:
      - {eval_time: 10m, expr: *alerts, exp_samples: []}

  - name: A retired watcher is not missing
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="RETIRED"}', values: 1 stale}
      - {series: 'watcher_build_info{job="watcher", instance="RETIRED", database_id="1"}', values: 1 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="RETIRED"}', values: 1 stale}
      - {series: 'up{job="watcher", instance="b"}', values: 1x20}
      - {series: 'watcher_build_info{job="watcher", instance="b", database_id="2"}', values: 1x20}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="b"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 10m, expr: *alerts, exp_samples: []}

  - name: A job that never had a target is missing
    interval: 1m
    input_series:
      - {series: 'other{job="watcher", instance="a"}', values: 1x10}
    promql_expr_test:
      - eval_time: 6m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherMissing"}', value: 1}

  - name: A fleet's database and its config are one alert each, and dying repairs no database
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1 1 0x5}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1 1 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1 1 stale}
      - {series: 'watcher_store_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 0 0 stale}
      - {series: 'watcher_config_last_reload_successful{job="watcher", instance="f", fleet_replica="x"}', values: 0 0 stale}
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1 1 0x5}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1 1 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1 1 stale}
      - {series: 'watcher_store_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 0 0 stale}
      - {series: 'watcher_config_last_reload_successful{job="watcher", instance="f", fleet_replica="y"}', values: 0 0 stale}
    promql_expr_test:
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStoreFailing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherReloadFailed", instance="f"}', value: 1}
      - eval_time: 4m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStoreFailing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherDown", instance="f"}', value: 1}

  - name: A replica without its database does not keep an incident that has resolved
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1x5}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1x5}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1x5}
      - {series: 'watcher_store_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1x5}
      - {series: 'watcher_incident_open{job="watcher", instance="f", probe="p", reason="timeout", layer="service", severity="critical", watcher_alert="1", fleet_replica="x"}', values: 1 1 stale}
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1x5}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1x5}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1x5}
      - {series: 'watcher_store_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1 0x4}
      - {series: 'watcher_incident_open{job="watcher", instance="f", probe="p", reason="timeout", layer="service", severity="critical", watcher_alert="1", fleet_replica="y"}', values: 1x5}
    promql_expr_test:
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStoreFailing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherIncident", instance="f"}', value: 1}
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherStoreFailing", instance="f"}', value: 1}
