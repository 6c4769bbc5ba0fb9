# Prometheus rules for watchers that are scraped as the job `watcher`.
#
# Keep them in one group and in this order: later rules read what earlier ones record.
# A dead watcher's series vanish, which would look like recovery and then page again. So a rule
# that records a probe's fault keeps its own last result for as long as that watcher is down.

groups:
  - name: watcher
    rules:
      # The watcher itself

      # Also true when some other program answers at the watcher's address.
      - record: watcher:down
        expr: up{job="watcher"} unless on (job, instance) watcher_build_info

      - alert: WatcherDown
        expr: watcher:down
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The watcher does not answer, so nothing is being watched.
          description: "{{ $labels.instance }} has given no watcher metrics for a minute."
          runbook: alerts/runbooks.md#watcherdown

      - alert: WatcherMissing
        expr: absent(up{job="watcher"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no watcher.
          description: "The job {{ $labels.job }} has had no target for 5 minutes."
          runbook: alerts/runbooks.md#watchermissing

      - alert: WatcherStoreFailing
        expr: watcher_store_healthy == 0
        labels: {severity: critical}
        annotations:
          summary: The watcher cannot write to its database.
          description: "{{ $labels.instance }} records no run, ping or incident until it can."
          runbook: http://{{ $labels.instance }}/runbooks#watcherstorefailing

      - alert: WatcherReloadFailed
        expr: watcher_config_last_reload_successful == 0
        labels: {severity: warning}
        annotations:
          summary: The watcher refused its new config.
          description: "{{ $labels.instance }} runs on its old config, and would not start again."
          runbook: http://{{ $labels.instance }}/runbooks#watcherreloadfailed

      # After downtime every deadline has passed, and each probe needs time for one run. A watcher
      # that keeps restarting gets no such time, or it could stay blind for ever.
      - record: watcher:catching_up
        expr: |
          group by (job, instance) (
            min_over_time(watcher_store_healthy[10m]) == 0
            or max_over_time(ALERTS{alertname="WatcherDown", alertstate="firing"}[10m])
            or (
              time() - watcher_start_timestamp_seconds < 600
              and changes(watcher_start_timestamp_seconds[1h]) < 4
            )
          )

      # Incidents. The watcher has decided, so these have no `for`, and each incident fits one.

      # After Prometheus restarts, a layer's previous incident lingers beside its present one.
      - record: watcher:incident_open:latest
        expr: topk by (job, instance, probe, layer) (1, timestamp(watcher_incident_open)) > bool 0

      # To keep labels whose names are not known, watcher_probe_info must be the "many" side of a
      # join. The other side is unique only within a layer, hence one join for each. The last
      # line passes on whatever they leave, without the probe's labels.
      - record: watcher:incident_open:labelled
        expr: |
          watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="network"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="access"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="quota"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="service"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="contract"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="read_path"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="model"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="page"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="job"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="probe"}
          or watcher_probe_info * on (job, instance, probe) group_left (reason, layer, severity)
            watcher:incident_open:latest{layer="unknown"}
          or on (job, instance, probe, layer) watcher:incident_open:latest

      # Slots that a dead watcher could not see (`interrupted`) are news only if that lasts.
      - record: watcher:incident
        expr: |
          watcher:incident_open:labelled
          unless on (job, instance, probe) watcher_probe_muted == 1
          unless (
            watcher:incident_open:labelled{reason="interrupted"}
            and on (job, instance) watcher:catching_up
            unless watcher:incident
          )
          or (watcher:incident and on (job, instance) watcher:down)

      - alert: WatcherStaleRead
        expr: watcher:incident{reason="stale_read", layer!="unknown"}
        annotations:
          summary: Reads return data from before an acknowledged write.
          description: "{{ $labels.probe }} read stale data for longer than it allows."
          runbook: http://{{ $labels.instance }}/runbooks#watcherstaleread

      - alert: WatcherMissedRun
        expr: watcher:incident{reason="missed_run", layer!="unknown"}
        annotations:
          summary: A scheduled job did not report.
          description: "{{ $labels.probe }} gave no signal before its grace ended."
          runbook: http://{{ $labels.instance }}/runbooks#watchermissedrun

      - alert: WatcherUnclassifiedFailure
        expr: watcher:incident{layer="unknown"}
        annotations:
          summary: A probe fails in a way that no rule explains.
          description: "{{ $labels.probe }} fails with {{ $labels.reason }}, in no known layer."
          runbook: http://{{ $labels.instance }}/runbooks#watcherunclassifiedfailure

      - alert: WatcherIncident
        expr: watcher:incident{reason!~"stale_read|missed_run", layer!="unknown"}
        annotations:
          summary: A probe has an open incident.
          description: "{{ $labels.probe }} fails with {{ $labels.reason }} ({{ $labels.layer }})."
          runbook: http://{{ $labels.instance }}/runbooks#watcherincident

      # Leftovers. An incident in a layer that stops a delete already tells of them.

      - record: watcher:leftovers
        expr: |
          (
            max without (severity) (watcher_probe_info)
              * on (job, instance, probe) group_left () (watcher_leftovers > 0)
            or on (job, instance, probe) watcher_leftovers > 0
          )
          unless on (job, instance, probe) watcher_probe_muted == 1
          unless on (job, instance, probe) (
            watcher_incident_open{layer=~"service|network|access|quota"}
            unless on (job, instance, probe) ALERTS{alertname="WatcherLeftovers", alertstate="firing"}
          )
          or (watcher:leftovers and on (job, instance) watcher:down)

      # The wait is for the watcher's own retries.
      - alert: WatcherLeftovers
        expr: watcher:leftovers
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Test objects may be left on a target.
          description: "{{ $labels.probe }} could not remove {{ $value }} of its objects."
          runbook: http://{{ $labels.instance }}/runbooks#watcherleftovers

      # Overdue probes

      # Measured at the scrape, since a verdict may have come after it.
      - record: watcher:probe_overdue
        expr: |
          watcher_probe_info
          and on (job, instance, probe) (
            timestamp(watcher_probe_deadline_timestamp_seconds)
              > watcher_probe_deadline_timestamp_seconds
          )
          unless on (job, instance, probe) watcher_probe_muted == 1
          unless (
            watcher_probe_info and on (job, instance) watcher:catching_up
            unless watcher:probe_overdue
          )
          or (watcher:probe_overdue and on (job, instance) watcher:down)

      - alert: WatcherProbeOverdue
        expr: watcher:probe_overdue
        annotations:
          summary: A probe has stopped giving verdicts.
          description: "{{ $labels.probe }} is past its deadline, so its last verdict is out of date."
          runbook: http://{{ $labels.instance }}/runbooks#watcherprobeoverdue

      # Degraded runs. The counters go back to a probe's first run, so even a slow drift shows.

      - record: watcher:runs:increase1d
        expr: increase(watcher_runs_total{outcome!="fail"}[1d])

      - record: watcher:degraded_share:1d
        expr: |
          sum without (outcome) (watcher:runs:increase1d{outcome="degraded"} >= 3)
          / sum without (outcome) (watcher:runs:increase1d)

      - record: watcher:degraded_share:earlier
        expr: |
          sum without (outcome) (watcher_runs_total{outcome="degraded"} - watcher:runs:increase1d)
          / clamp_min(sum without (outcome) (watcher_runs_total - watcher:runs:increase1d), 1)

      - alert: WatcherDegradedRising
        expr: |
          max without (severity) (watcher_probe_info) * on (job, instance, probe) group_left ()
            ((watcher:degraded_share:1d > 0.1) > 2 * watcher:degraded_share:earlier)
          unless on (job, instance, probe) watcher_probe_muted == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A rising share of runs is right only after a repair, a retry or a wait.
          description: "{{ $value | humanizePercentage }} of {{ $labels.probe }}'s good runs in a day were degraded."
          runbook: http://{{ $labels.instance }}/runbooks#watcherdegradedrising

      # The path from Prometheus to on-call

      - alert: WatcherWatchdog
        expr: vector(1)
        labels: {severity: none}
        annotations:
          summary: This alert always fires, to show that alerts get through.
          description: Send it to a service that pages when it stops coming.
          runbook: alerts/runbooks.md#watcherwatchdog
