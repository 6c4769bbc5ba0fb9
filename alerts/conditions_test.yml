# promtool test rules conditions_test.yml
#
# These tests show that the rules pass on the conditions that the watcher has opened. When it opens
# them is tested in tests/service/test_own_alerts.py. A series has one value a minute, from time 0.

rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: Each condition fires at once with its own labels, and ends when the watcher closes it
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x3}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x3}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1x3}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherLeftovers", probe="p", kind="http", team="web", severity="warning", watcher_alert="leftovers.180"}', values: _ 3 2 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherDegradedRising", probe="p", kind="http", team="web", severity="warning", watcher_alert="degraded.180"}', values: _ 0.25 0.25 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: _ 1 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherPromiseUncovered", promise="gone", tolerance="never", severity="warning"}', values: _ 1 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherReviewOverdue", severity="warning"}', values: _ 1 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherDeadmanFailing", severity="warning"}', values: _ 1 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherNotificationsFailing", severity="warning"}', values: _ 1 1 stale}
    alert_rule_test:
      - {eval_time: 0m, alertname: WatcherLeftovers, exp_alerts: []}
      - {eval_time: 3m, alertname: WatcherLeftovers, exp_alerts: []}
      - eval_time: 2m
        alertname: WatcherLeftovers
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, probe: p, kind: http, team: web, severity: warning, watcher_alert: leftovers.180}
            exp_annotations:
              summary: Test objects may be left on a target.
              description: p could not remove 2 of its objects.
              page: http://a/
              runbook: http://a/runbooks#watcherleftovers
              runbook_url: http://a/runbooks#watcherleftovers
      - {eval_time: 0m, alertname: WatcherProbeOverdue, exp_alerts: []}
      - {eval_time: 3m, alertname: WatcherProbeOverdue, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherProbeOverdue
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, probe: p, kind: http, team: web, severity: critical, watcher_alert: overdue.180}
            exp_annotations:
              summary: A probe has stopped giving verdicts.
              description: p is past its deadline, so its last verdict is out of date.
              page: http://a/probes/p
              runbook: http://a/runbooks#watcherprobeoverdue
              runbook_url: http://a/runbooks#watcherprobeoverdue
      - {eval_time: 0m, alertname: WatcherDegradedRising, exp_alerts: []}
      - {eval_time: 3m, alertname: WatcherDegradedRising, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherDegradedRising
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, probe: p, kind: http, team: web, severity: warning, watcher_alert: degraded.180}
            exp_annotations:
              summary: All runs, or a rising share, are right only after a repair, a retry or a wait.
              description: 25% of p's good runs in a day were degraded.
              page: http://a/probes/p
              runbook: http://a/runbooks#watcherdegradedrising
              runbook_url: http://a/runbooks#watcherdegradedrising
      - {eval_time: 0m, alertname: WatcherPromiseUncovered, exp_alerts: []}
      - {eval_time: 3m, alertname: WatcherPromiseUncovered, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherPromiseUncovered
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, promise: gone, tolerance: never, severity: warning}
            exp_annotations:
              summary: Something that must never happen could happen unseen.
              description: The promise gone has not been covered for an hour.
              page: http://a/coverage
              runbook: http://a/runbooks#watcherpromiseuncovered
              runbook_url: http://a/runbooks#watcherpromiseuncovered
      - {eval_time: 0m, alertname: WatcherReviewOverdue, exp_alerts: []}
      - {eval_time: 3m, alertname: WatcherReviewOverdue, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherReviewOverdue
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, severity: warning}
            exp_annotations:
              summary: The scheduled review has not been delivered.
              description: a is past the deadline of its review.
              page: http://a/review
              runbook: http://a/runbooks#watcherreviewoverdue
              runbook_url: http://a/runbooks#watcherreviewoverdue
      - {eval_time: 0m, alertname: WatcherDeadmanFailing, exp_alerts: []}
      - {eval_time: 3m, alertname: WatcherDeadmanFailing, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherDeadmanFailing
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, severity: warning}
            exp_annotations:
              summary: The deadman does not count the watcher's pings.
              description: If a died, its deadman might tell no one.
              page: http://a/
              runbook: http://a/runbooks#watcherdeadmanfailing
              runbook_url: http://a/runbooks#watcherdeadmanfailing
      - {eval_time: 0m, alertname: WatcherNotificationsFailing, exp_alerts: []}
      - {eval_time: 3m, alertname: WatcherNotificationsFailing, exp_alerts: []}
      - eval_time: 1m
        alertname: WatcherNotificationsFailing
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, severity: warning}
            exp_annotations:
              summary: A recipient of direct notifications does not take them.
              description: a has failed to deliver notifications for 15 minutes.
              page: http://a/
              runbook: http://a/runbooks#watchernotificationsfailing
              runbook_url: http://a/runbooks#watchernotificationsfailing
    promql_expr_test:
      - {eval_time: 0m, expr: &alerts 'count by (alertname, alertstate, instance) (ALERTS{severity!="none"})', exp_samples: []}
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDegradedRising", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherPromiseUncovered", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherReviewOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDeadmanFailing", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherNotificationsFailing", alertstate="firing", instance="a"}', value: 1}
      - {eval_time: 3m, expr: *alerts, exp_samples: []}

  - name: Muting holds back a new alert about that probe, and no other
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x2}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x2}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1x2}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1x2}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherReviewOverdue", severity="warning"}', values: 1x2}
      - {series: 'watcher_probe_muted{job="watcher", instance="a", probe="p"}', values: 1 1 0}
    promql_expr_test:
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherReviewOverdue", alertstate="firing", instance="a"}', value: 1}
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherReviewOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}

  - name: Alerts keep firing while the watcher is down, and until it has evaluated them again
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1 0x8 1x2}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1 stale _x8 1x2}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1 stale _x8 0 1 1}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherLeftovers", probe="p", kind="http", team="web", severity="warning", watcher_alert="leftovers.180"}', values: 1 stale _x9 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1 stale _x9 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherDegradedRising", probe="p", kind="http", team="web", severity="warning", watcher_alert="degraded.180"}', values: 1 stale _x9 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherPromiseUncovered", promise="gone", tolerance="never", severity="warning"}', values: 1 stale _x9 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherReviewOverdue", severity="warning"}', values: 1 stale _x9 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherDeadmanFailing", severity="warning"}', values: 1 stale _x9 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherNotificationsFailing", severity="warning"}', values: 1 stale _x9 1 stale}
    promql_expr_test:
      - eval_time: 9m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDegradedRising", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherPromiseUncovered", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherReviewOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDeadmanFailing", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherNotificationsFailing", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDown", alertstate="firing", instance="a"}', value: 1}
      - eval_time: 10m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDegradedRising", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherPromiseUncovered", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherReviewOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDeadmanFailing", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherNotificationsFailing", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherConditionsStalled", alertstate="pending", instance="a"}', value: 1}
      - eval_time: 11m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDegradedRising", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherPromiseUncovered", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherReviewOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDeadmanFailing", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherNotificationsFailing", alertstate="firing", instance="a"}', value: 1}
      - {eval_time: 12m, expr: *alerts, exp_samples: []}

  - name: A watcher that moves to another address leaves no alert behind
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1 stale}
      - {series: 'watcher_build_info{job="watcher", instance="a", database_id="1"}', values: 1 stale}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1 stale}
      - {series: 'up{job="watcher", instance="b"}', values: _ _ 1x3}
      - {series: 'watcher_build_info{job="watcher", instance="b", database_id="1"}', values: _ _ 1x3}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="b"}', values: _ _ 1x3}
    promql_expr_test:
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherMissing", alertstate="pending", instance="a"}', value: 1}
      - {eval_time: 3m, expr: *alerts, exp_samples: []}

  - name: Removing a probe neither resolves nor doubles the alert for its leftovers
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x3}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x3}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1x3}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherLeftovers", probe="p", kind="http", team="web", severity="warning", watcher_alert="leftovers.180"}', values: 1 stale}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherLeftovers", probe="p", severity="warning", watcher_alert="leftovers.180"}', values: _ 1 1 stale}
    promql_expr_test:
      - eval_time: 2m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="a"}', value: 1}
      - {eval_time: 3m, expr: *alerts, exp_samples: []}

  - name: The leftovers of a probe that was removed earlier fire too
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherLeftovers", probe="gone", severity="warning", watcher_alert="leftovers.1"}', values: 1}
    promql_expr_test:
      - eval_time: 0m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherLeftovers", alertstate="firing", instance="a"}', value: 1}

  - name: A watcher that stops evaluating raises an alert and resolves none, even if it then dies
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x7 0x2 1}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x7 stale _x2 1}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1 0x6 stale _x2 1}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1 stale}
    alert_rule_test:
      - {eval_time: 5m, alertname: WatcherConditionsStalled, exp_alerts: []}
      - eval_time: 6m
        alertname: WatcherConditionsStalled
        exp_alerts:
          - exp_labels: {job: watcher, instance: a, severity: critical}
            exp_annotations:
              summary: The watcher answers, but has stopped checking for overdue probes and other conditions.
              description: a has not evaluated its own alerts for over 5 minutes, or is older than these rules.
              page: http://a/
              runbook: http://a/runbooks#watcherconditionsstalled
              runbook_url: http://a/runbooks#watcherconditionsstalled
    promql_expr_test:
      - eval_time: 6m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherConditionsStalled", alertstate="firing", instance="a"}', value: 1}
      - eval_time: 10m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherConditionsStalled", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherDown", alertstate="firing", instance="a"}', value: 1}
      - {eval_time: 11m, expr: *alerts, exp_samples: []}

  - name: A watcher that is too old to export its conditions does not pass for a healthy one
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x5}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x5}
    promql_expr_test:
      - eval_time: 5m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherConditionsStalled", alertstate="firing", instance="a"}', value: 1}

  - name: A failing database is one alert, and resolves no condition
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="a"}', values: 1x9}
      - {series: 'watcher_build_info{job="watcher", instance="a"}', values: 1x9}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="a"}', values: 1 0x8}
      - {series: 'watcher_store_healthy{job="watcher", instance="a"}', values: 1 0x8}
      - {series: 'watcher_condition_open{job="watcher", instance="a", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1 stale}
    promql_expr_test:
      - eval_time: 9m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="a"}', value: 1}
          - {labels: '{alertname="WatcherStoreFailing", alertstate="firing", instance="a"}', value: 1}

  - name: A replica that has stopped evaluating does not keep an alert that another has closed
    interval: 1m
    input_series:
      - {series: 'up{job="watcher", instance="f", fleet_replica="x"}', values: 1x6}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="x"}', values: 1x6}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="x"}', values: 1x6}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="x", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1 1 stale}
      - {series: 'up{job="watcher", instance="f", fleet_replica="y"}', values: 1x6}
      - {series: 'watcher_build_info{job="watcher", instance="f", fleet_replica="y"}', values: 1x6}
      - {series: 'watcher_conditions_healthy{job="watcher", instance="f", fleet_replica="y"}', values: 1 0x5}
      - {series: 'watcher_condition_open{job="watcher", instance="f", fleet_replica="y", watcher_condition="WatcherProbeOverdue", probe="p", kind="http", team="web", severity="critical", watcher_alert="overdue.180"}', values: 1x6}
    promql_expr_test:
      - eval_time: 1m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherProbeOverdue", alertstate="firing", instance="f"}', value: 1}
          - {labels: '{alertname="WatcherConditionsStalled", alertstate="pending", instance="f"}', value: 1}
      - eval_time: 6m
        expr: *alerts
        exp_samples:
          - {labels: '{alertname="WatcherConditionsStalled", alertstate="firing", instance="f"}', value: 1}
