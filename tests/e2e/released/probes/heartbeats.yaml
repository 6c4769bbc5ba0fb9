# Jobs that should have run. Nothing here sends a request.
#
#   BACKUP_PING_TOKEN   any hard-to-guess word, such as a UUID
#   REPORTS_FOLDER      where the report job writes
#
# In the backup's crontab, `$?` passes its exit status on:
#
#   30 2 * * *  backup.sh; curl -fsS -m 10 --retry 5 http://127.0.0.1:9810/ping/TOKEN/$?

probes:
  - name: nightly-backup
    kind: heartbeat
    cron: "30 2 * * *"        # the job's own line
    timezone: Europe/Paris    # and the zone of the machine that runs it
    grace: 1h                 # it must have finished by 03:30
    token: ${BACKUP_PING_TOKEN}

  # For a job that cannot be changed: its files are the signal.
  - name: daily-report
    kind: heartbeat
    cron: "@daily"
    grace: 2h
    file: ${REPORTS_FOLDER}/report-*.md
    # since: 2026-08-01       # `watcher run daily-report` then names every day missed since
    expect:
      text: {min_length: 1}   # an empty report is no success
