# Prometheus rules for watchers that are scraped as the job `watcher`.
#
# The watcher decides when an alert opens and closes, and these rules pass that on. They work out
# for themselves only what a watcher cannot report when it is dead or has lost its database.
#
# Keep them in one group and in this order: later rules read what earlier ones record.
# A dead watcher's series vanish, which would look like recovery and then page again. So a rule
# that records a probe's fault keeps its own last result for as long as that watcher is away.
#
# `instance` names a watcher. The replicas of a fleet share it, and differ in `fleet_replica` (see
# prometheus.yml). They are scraped at different moments, so each is judged on its own series, and
# that label is dropped last.
#
# Links start with the external label `watcher_url`, or else with http:// and the instance.
# Templates look for a runbook under either of two names, so each alert has both.

groups:
  - name: watcher
    rules:
      # The watcher itself

      # Every watcher that has answered is remembered, so that one which drops out of service
      # discovery is missed. It is forgotten when its database is served under another `instance`.
      # To retire a watcher, put its `instance` in place of RETIRED, and reload Prometheus.
      - record: watcher:known
        expr: |
          group by (job, instance, database_id) (watcher_build_info{job="watcher"})
          or on (job, instance) (
            watcher:known{instance!~"RETIRED"}
            unless on (job, database_id) watcher_build_info{database_id!=""}
          )

      # Also true when some other program answers at the watcher's address.
      - record: watcher:down
        expr: |
          group without (fleet_replica) (up{job="watcher"})
          unless on (job, instance) watcher_build_info

      # A replica that has lost its database answers, but may not know of the latest faults.
      - record: watcher:unavailable
        expr: |
          group by (job, instance) (up{job="watcher"} or watcher:known)
          unless on (job, instance) (
            watcher_build_info unless on (job, instance, fleet_replica) watcher_store_healthy == 0
          )

      - alert: WatcherDown
        expr: watcher:down
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The watcher does not answer, so nothing is being watched.
          description: "{{ $labels.instance }} has given no watcher metrics for a minute."
          runbook: &runbook_down alerts/runbooks.md#watcherdown
          runbook_url: *runbook_down

      # When all are down WatcherDown says so, but a warning that was given is not taken back.
      - alert: WatcherReplicaDown
        expr: |
          up{job="watcher", fleet_replica!=""}
          unless on (job, instance, fleet_replica) watcher_build_info
          unless (
            up{job="watcher"} and on (job, instance) watcher:down
            unless on (job, instance, fleet_replica)
              ALERTS{alertname="WatcherReplicaDown", alertstate="firing"}
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One replica of a fleet does not answer.
          description: "{{ $labels.fleet_replica }} of {{ $labels.instance }} has given no watcher metrics for 5 minutes."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/'
          runbook: &runbook_replicadown '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherreplicadown'
          runbook_url: *runbook_replicadown

      - alert: WatcherMissing
        expr: |
          group by (job, instance) (watcher:known) unless on (job, instance) up
          or absent(up{job="watcher"}) unless on (job) watcher:known
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no target for a watcher.
          description: "The job {{ $labels.job }} has had no target{{ with $labels.instance }} at {{ . }}{{ end }} for 5 minutes."
          runbook: &runbook_missing alerts/runbooks.md#watchermissing
          runbook_url: *runbook_missing

      # The replicas of a fleet share a database and a config, so each of these is one alert.
      - record: watcher:store_failing
        expr: |
          group without (fleet_replica) (watcher_store_healthy == 0)
          or (watcher:store_failing and on (job, instance) watcher:unavailable)

      - alert: WatcherStoreFailing
        expr: watcher:store_failing
        labels: {severity: critical}
        annotations:
          summary: The watcher cannot write to its database.
          description: '{{ $labels.instance }} records no run, ping or incident{{ range $i, $each := printf "watcher_store_healthy{job=%q, instance=%q, fleet_replica=~`.+`} == 0" $labels.job $labels.instance | query | sortByLabel "fleet_replica" }}{{ if $i }},{{ else }} on{{ end }} {{ $each | label "fleet_replica" }}{{ end }} until it can.'
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/'
          runbook: &runbook_storefailing '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherstorefailing'
          runbook_url: *runbook_storefailing

      # This reads the gauge itself, because a config can be refused while the database is away.
      - alert: WatcherReloadFailed
        expr: min without (fleet_replica) (watcher_config_last_reload_successful) == 0
        labels: {severity: warning}
        annotations:
          summary: The watcher refused its new config.
          description: "{{ $labels.instance }} runs on its old config, and would not start again."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/'
          runbook: &runbook_reloadfailed '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherreloadfailed'
          runbook_url: *runbook_reloadfailed

      # After downtime, each probe gets time for one run before its `interrupted` incident alerts.
      # A watcher that keeps restarting gets no such time, or it could stay blind for ever.
      - record: watcher:catching_up
        expr: |
          group by (job, instance, fleet_replica) (
            min_over_time(watcher_store_healthy[10m]) == 0
            or (
              up{job="watcher"} and on (job, instance)
                max_over_time(ALERTS{alertname="WatcherDown", alertstate="firing"}[10m])
            )
            or (
              time() - watcher_start_timestamp_seconds < 600
              and changes(watcher_start_timestamp_seconds[1h]) < 4
            )
          )

      # Incidents

      # A replica that has lost its database is out of date, unless all of them have.
      - record: watcher:open_alerts
        expr: |
          watcher_incident_open unless on (job, instance, fleet_replica) (
            watcher_store_healthy == 0 unless on (job, instance) watcher:unavailable
          )

      # An alert that is firing keeps firing until the watcher closes it. `watcher_alert` tells
      # which alert it is, so a `classify` rule that renames its reason or layer changes nothing.
      # Muting holds back a new alert. So does catching up, since slots that a dead watcher could
      # not see are news only if that lasts.
      - record: watcher:incident
        expr: |
          watcher:incident and on (job, instance, probe, watcher_alert) watcher:open_alerts
          or watcher:incident and on (job, instance) watcher:unavailable
          or ignoring (reason, layer) max without (fleet_replica) (
            watcher:open_alerts
            unless on (job, instance, fleet_replica, probe) watcher_probe_muted == 1
            unless (
              watcher:open_alerts{reason="interrupted"}
              and on (job, instance, fleet_replica) watcher:catching_up
            )
          )

      # Conditions are the watcher's other alerts, such as overdue probes and leftover objects.

      # These are the replicas whose list of open conditions is up to date.
      - record: watcher:evaluating
        expr: |
          group by (job, instance, fleet_replica) (watcher_conditions_healthy == 1)
          unless on (job, instance, fleet_replica) watcher_store_healthy == 0

      # This also fires for a watcher that is too old to export its conditions. The wait is for a
      # watcher that has just started. A failing database has its own alert.
      - alert: WatcherConditionsStalled
        expr: |
          group without (fleet_replica) (
            up{job="watcher"} and on (job, instance, fleet_replica) watcher_build_info
            unless on (job, instance, fleet_replica) (watcher:evaluating or watcher_store_healthy == 0)
          )
          or on (job, instance) (
            group without (alertname, alertstate, severity) (
              ALERTS{alertname="WatcherConditionsStalled", alertstate="firing"}
            )
            and on (job, instance) watcher:unavailable
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The watcher answers, but has stopped checking for overdue probes and other conditions.
          description: "{{ $labels.instance }} has not evaluated its own alerts for over 5 minutes, or is older than these rules."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/'
          runbook: &runbook_conditionsstalled '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherconditionsstalled'
          runbook_url: *runbook_conditionsstalled

      - record: watcher:open_conditions
        expr: watcher_condition_open and on (job, instance, fleet_replica) watcher:evaluating

      # Muting holds back a new alert. A probe that is removed loses its `kind` and its own labels,
      # which must not raise a second alert. An alert that is firing keeps firing for as long as the
      # watcher lists it, or while no replica has a list that is up to date.
      - record: watcher:condition_alert
        expr: |
          max without (fleet_replica) (
            watcher:open_conditions
            unless on (job, instance, fleet_replica, probe) watcher_probe_muted == 1
            unless (
              watcher:open_conditions{kind=""}
              and on (job, instance, probe, watcher_alert) watcher:condition_alert{kind!=""}
            )
          )
          or (
            watcher:condition_alert
            and on (job, instance, watcher_condition, probe, promise, watcher_alert) watcher:open_conditions
          )
          or (
            watcher:condition_alert and on (job, instance) (up{job="watcher"} or watcher:known)
            unless on (job, instance) watcher:evaluating
          )

      # Muted probes. In a fleet, every replica must say so.

      - record: watcher:muted
        expr: |
          group by (job, instance, probe) (
            watcher_probe_muted == 1 unless watcher_probe_muted_by_parent
            unless on (job, instance, probe) watcher_probe_muted == 0
          )
          or (watcher:muted and on (job, instance) watcher:unavailable)

      # This inhibits the reminders of one alert (see alertmanager.yml). It ends with that alert,
      # and comes before it in this file, so that the news of a recovery is never inhibited.
      - alert: WatcherMuted
        expr: |
          group by (job, instance, probe, watcher_alert) (watcher:incident or watcher:condition_alert)
          and on (job, instance, probe) watcher:muted
        labels: {severity: info}
        annotations:
          summary: A probe was muted while its alert was firing.
          description: "{{ $labels.probe }} still has a fault, but sends no reminders while it is muted."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/probes/{{ $labels.probe }}'
          runbook: &runbook_muted '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watchermuted'
          runbook_url: *runbook_muted

      # Alerts about probes. The watcher has done any waiting, so these have no `for`.

      - alert: WatcherStaleRead
        expr: watcher:incident{reason="stale_read", layer!="unknown"}
        annotations:
          summary: Reads return data from before an acknowledged write.
          description: "{{ $labels.probe }} read stale data for longer than it allows."
          changes: &changes '{{ with printf "watcher_incident_info{job=%q, instance=%q, probe=%q, layer=%q}" $labels.job $labels.instance $labels.probe $labels.layer | query }}{{ . | first | label "changes" }}{{ end }}'
          evidence: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/probes/{{ $labels.probe }}/evidence?layer={{ $labels.layer }}'
          runbook: &runbook_staleread '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherstaleread'
          runbook_url: *runbook_staleread

      - alert: WatcherMissedRun
        expr: watcher:incident{reason="missed_run", layer!="unknown"}
        annotations:
          summary: A scheduled job did not report.
          description: "{{ $labels.probe }} gave no signal before its grace ended."
          changes: *changes
          evidence: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/probes/{{ $labels.probe }}/evidence?layer={{ $labels.layer }}'
          runbook: &runbook_missedrun '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watchermissedrun'
          runbook_url: *runbook_missedrun

      - alert: WatcherUnclassifiedFailure
        expr: watcher:incident{layer="unknown"}
        annotations:
          summary: A probe fails in a way that no rule explains.
          description: "{{ $labels.probe }} fails with {{ $labels.reason }}, in no known layer."
          changes: *changes
          evidence: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/probes/{{ $labels.probe }}/evidence?layer={{ $labels.layer }}'
          runbook: &runbook_unclassifiedfailure '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherunclassifiedfailure'
          runbook_url: *runbook_unclassifiedfailure

      - alert: WatcherIncident
        expr: watcher:incident{reason!~"stale_read|missed_run", layer!~"unknown|trend"}
        annotations:
          summary: A probe has an open incident.
          description: "{{ $labels.probe }} fails with {{ $labels.reason }} ({{ $labels.layer }})."
          changes: *changes
          evidence: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/probes/{{ $labels.probe }}/evidence?layer={{ $labels.layer }}'
          runbook: &runbook_incident '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherincident'
          runbook_url: *runbook_incident

      - alert: WatcherDrift
        expr: watcher:incident{layer="trend"}
        annotations:
          summary: Nothing fails, but a probe's series has changed and stayed changed.
          description: '{{ $labels.probe }} has drifted: {{ with printf "watcher_incident_info{job=%q, instance=%q, probe=%q, layer=%q}" $labels.job $labels.instance $labels.probe $labels.layer | query }}{{ . | first | label "drift" }}{{ end }}'
          changes: *changes
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/probes/{{ $labels.probe }}#drift'
          runbook: &runbook_drift '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherdrift'
          runbook_url: *runbook_drift

      - alert: WatcherLeftovers
        expr: max without (watcher_condition) (watcher:condition_alert{watcher_condition="WatcherLeftovers"})
        annotations:
          summary: Test objects may be left on a target.
          description: "{{ $labels.probe }} could not remove {{ $value }} of its objects."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/'
          runbook: &runbook_leftovers '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherleftovers'
          runbook_url: *runbook_leftovers

      - alert: WatcherProbeOverdue
        expr: max without (watcher_condition) (watcher:condition_alert{watcher_condition="WatcherProbeOverdue"})
        annotations:
          summary: A probe has stopped giving verdicts.
          description: "{{ $labels.probe }} is past its deadline, so its last verdict is out of date."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/probes/{{ $labels.probe }}'
          runbook: &runbook_probeoverdue '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherprobeoverdue'
          runbook_url: *runbook_probeoverdue

      - alert: WatcherDegradedRising
        expr: max without (watcher_condition) (watcher:condition_alert{watcher_condition="WatcherDegradedRising"})
        annotations:
          summary: All runs, or a rising share, are right only after a repair, a retry or a wait.
          description: "{{ $value | humanizePercentage }} of {{ $labels.probe }}'s good runs in a day were degraded."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/probes/{{ $labels.probe }}'
          runbook: &runbook_degradedrising '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherdegradedrising'
          runbook_url: *runbook_degradedrising

      # Promises and the review

      - alert: WatcherPromiseUncovered
        expr: max without (watcher_condition) (watcher:condition_alert{watcher_condition="WatcherPromiseUncovered"})
        annotations:
          summary: Something that must never happen could happen unseen.
          description: "The promise {{ $labels.promise }} has not been covered for an hour."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/coverage'
          runbook: &runbook_promiseuncovered '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherpromiseuncovered'
          runbook_url: *runbook_promiseuncovered

      - alert: WatcherReviewOverdue
        expr: max without (watcher_condition) (watcher:condition_alert{watcher_condition="WatcherReviewOverdue"})
        annotations:
          summary: The scheduled review has not been delivered.
          description: "{{ $labels.instance }} is past the deadline of its review."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/review'
          runbook: &runbook_reviewoverdue '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherreviewoverdue'
          runbook_url: *runbook_reviewoverdue

      # The paths to on-call

      - alert: WatcherDeadmanFailing
        expr: max without (watcher_condition) (watcher:condition_alert{watcher_condition="WatcherDeadmanFailing"})
        annotations:
          summary: The deadman does not count the watcher's pings.
          description: "If {{ $labels.instance }} died, its deadman might tell no one."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/'
          runbook: &runbook_deadmanfailing '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watcherdeadmanfailing'
          runbook_url: *runbook_deadmanfailing

      - alert: WatcherNotificationsFailing
        expr: max without (watcher_condition) (watcher:condition_alert{watcher_condition="WatcherNotificationsFailing"})
        annotations:
          summary: A recipient of direct notifications does not take them.
          description: "{{ $labels.instance }} has failed to deliver notifications for 15 minutes."
          page: '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/'
          runbook: &runbook_notificationsfailing '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}/runbooks#watchernotificationsfailing'
          runbook_url: *runbook_notificationsfailing

      - alert: WatcherWatchdog
        expr: vector(1)
        labels: {severity: none}
        annotations:
          summary: This alert always fires, to show that alerts get through.
          description: Send it to a service that pages when it stops coming.
          runbook: &runbook_watchdog alerts/runbooks.md#watcherwatchdog
          runbook_url: *runbook_watchdog
