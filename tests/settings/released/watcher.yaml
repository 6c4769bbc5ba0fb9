# Nearly every key that 27fa58e knew. fingerprints.json has what that release made of it, so
# neither file ever changes. The folder is a secret, and so no part of a fingerprint.
defaults: {every: 5m}
targets:
  bearer:
    max_body: 1MB
    reuse_connections: true
    follow_redirects: true
    proxy: http://127.0.0.1:3128
    tls: {verify: false}
    headers: {B: b, A: a}
    auth: {bearer: a-long-token}
    mcp: {url: "https://example.com/mcp"}
    base_url: https://example.com
  basic: {base_url: "https://example.com", auth: {basic: {password: hunter22, username: me}}}
  oauth:
    base_url: https://example.com
    auth:
      oauth2: {client_auth: body, audience: x, scope: r, client_secret: s3cret-s3cret, client_id: a,
               token_url: "https://example.com/t"}
  login:
    base_url: https://example.com
    auth: {login: {capture: {token: $.token}, form: {user: me}, method: POST, url: /login}}
  local: {mcp: {cwd: "${SECRET_FOLDER}", env: {A: b}, command: [server]}}
probes:
  - name: http
    kind: http
    target: bearer
    timezone: Europe/Paris
    timeout: 30s
    severity: warning
    labels: {team: web}
    runbook: https://example.com/runbook
    paused: false
    queue: far
    alert_after: 2
    resolve_after: 3
    description: All keys.
    classify: [{reason: blocked, layer: access, when: {status: 403}}]
    depends_on: [flow]
    url: /a
    method: POST
    headers: {Z: z, Y: y}
    query: {q: 1}
    json: {b: 1, a: null}
    capture: {id: {secret: true, regex: '(\d+)', header: X-Id}}
    paginate: {max_pages: 3, param: cursor, next: {secret: false, json: $.next}}
    expect:
      status: {min: 200, max: 299}
      within: 2s
      headers: {age: {max: 60}}
      text: {equals: a, not_equals: b, contains: a, not_contains: c, matches: a, not_matches: d,
             one_of: [a], min_length: 1, max_length: 5}
      json: {"$.a[*]": {min: 1, max: 2, exists: true, count: 1, allow_empty: true}}
      schema: {type: object}
      tls_valid_for: 14d
      media: {format: png, min_width: 1, min_height: 2, min_duration: 1s, not_blank: true}
      faithful: {source: Hello, output: $.text, not_empty: true, length_ratio: {min: 0.5, max: 2},
                 links: true, numbers: true, markup: true, paragraphs: true, glossary: {a: b},
                 not_copied: true}
    controls:
      good: [{text: a, status: 200, is_error: false, headers: {a: b}, values: {id: 1}}]
      bad: [{json: 1, status: 500}]
  - name: flow
    kind: flow
    target: login
    cron: "0 6 * * *"
    controls: {bad: [{file: "${SECRET_FOLDER}/sample.txt", step: drop, status: 404}]}
    steps:
      make: {method: POST, url: /o, form: {a: b}, target: basic}
      see: {page: /o, headers: {A: b}, query: {a: b}, actions: [{click: a}], target: oauth}
      call: {target: local, tool: get, arguments: {a: 1}, read_only: true,
             expect: {is_error: false, within: 1s}}
      drop: {method: DELETE, url: /o, body: x, always: true, expect: {status: 204}}
  - name: cycle
    kind: cycle
    target: basic
    max_leftovers: 3
    order: [create, read, delete, read]
    stale: {allow: 2s, watch: 2m, poll: 1s, confirm: 2}
    setup: {folder: {method: PUT, url: "/f/{{ marker }}", body: x, expect: {status: 201}}}
    teardown: {folder: {method: DELETE, url: "/f/{{ marker }}", headers: {A: b}}}
    controls: {bad: [{step: create, status: 500}]}
    steps:
      create: {method: POST, url: /a, json: {t: "{{ marker }}"}, capture: {id: $.id}}
      read: {method: GET, url: "/a/{{ id }}", present: {status: 200}, absent: {status: 404},
             stale: {allow: 0s}, shows: marker}
      delete: {method: DELETE, url: "/a/{{ id }}"}
  - name: generation
    kind: generation
    controls: {bad: [nothing]}
    prompt: Hello
    want: text
    input_media: ["${SECRET_FOLDER}/sample.png"]
    expect: {text: {contains: Hi}}
    retries: 1
    budget: {requests_per_day: 900}
    unavailable_phrases: [cannot]
    quota_phrases: [limit]
    api: openai-chat
    base_url: https://example.com/v1
    api_key: a-long-key
    headers: {A: b}
    model: m
    system: Be brief.
    stream: true
    options: {temperature: 0}
    samples: 2
    max_distinct: 1
    max_body: 1MB
  - name: chat_page
    kind: chat_page
    prompt: Hello
    want: json
    repair: false
    url: https://example.com/chat
    session: "${SECRET_FOLDER}/session.json"
    preset: gradio
    selectors: {composer: a, answer: b, send: c, busy: d, ready: e, needs_human: f, media: g,
                error: h, upload: i, new_chat_confirm: j, new_chat_cancel: k}
    choose: {model: big}
    menus: {model: {open: a, option: b, selected: c, more: d}}
    allow_new_chat: true
    stable_for: 1s
    trace: "${SECRET_FOLDER}/traces"
  - name: heartbeat
    kind: heartbeat
    cron: "0 6 * * *"
    grace: 1m
    early: 1m
    max_duration: 1h
    token: a-token-of-enough-length
    since: 2026-08-01
    expect: {text: {contains: done}}
  - name: command
    kind: command
    command: ["${SECRET_FOLDER}/sample.txt", a]
    env: {A: b}
    sources: ["${SECRET_FOLDER}/sample.txt"]
    expect: {text: {contains: OK}}
    controls: {bad: [[c]], good: [[b]]}
  - {name: tools, kind: tools, target: local, require: [get]}
  - name: log
    kind: log
    controls: {bad: [{json: {status: 500}}]}
    file: "${SECRET_FOLDER}/a.csv"
    from: start
    time_field: at
    id_field: id
    tool_field: tool
    tools_from: local
    forbid: {$.status: {min: 500}}
    threshold: {per: 1h, count: 2}
    max_age: 1h
    optional_fields: [status]
    settle: 1s
    format: csv
    separator: ";"
    encoding: utf-8
    date_order: dmy
    decimal: ","
