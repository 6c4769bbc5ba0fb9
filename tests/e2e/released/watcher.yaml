# 27fa58e ran this config and wrote watcher.sql, so neither file ever changes.
# What differs from one machine to the next is a secret, and so no part of a fingerprint.
defaults: {every: 3650d}
targets:
  cms: {base_url: "${SECRET_URL}"}
probes:
  - {name: home, kind: http, target: cms, method: GET, url: /things/1, expect: {json: {$.id: 1}}}
  - {name: backup, kind: heartbeat, every: 3000d, grace: 1h}
  - {name: report, kind: heartbeat, cron: "0 6 29 2 *", timezone: Europe/Paris}
  - name: calls
    kind: log
    file: "${SECRET_FOLDER}/calls*.csv"
    from: end
    forbid: {$.status: {min: 500}}
  - name: things
    kind: cycle
    target: cms
    stale: {poll: 20ms, watch: 1s}
    steps:
      create: {method: POST, url: /things, json: {title: "canary {{ marker }}"}, capture: {id: $.id}}
      read: {url: "/things/{{ id }}"}
      delete: {method: DELETE, url: "/things/{{ id }}"}
promises:
  - {name: all, probes: ["*"]}
