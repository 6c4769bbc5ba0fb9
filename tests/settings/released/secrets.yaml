# Secrets that only their shape or place shows. secrets.json has what 27fa58e made of this, so
# neither file ever changes.
defaults: {every: 5m}
targets:
  hook: {base_url: "https://hooks.slack.com/services/T0A1/B0B2/Zq7kP2mW9xTb4Lc8", auth: {bearer: a-token}}
probes:
  - {name: hook, kind: http, target: hook, url: /a, method: GET}
  - name: body
    kind: http
    method: POST
    url: http://127.0.0.1/a
    json: {source: "${SOURCE:-postgres://app:Vn3Rd6Hs@db/shop}", password: declared-word}
  - {name: arguments, kind: command, command: [check, --password=Jf5Gy0Ae, --token, Xu1Lc8Tb]}
