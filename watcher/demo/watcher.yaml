# The probes of `watcher demo`.

defaults: {every: 10s, timeout: 5s}

targets:
  cms:
    base_url: ${PRACTICE_URL}/api
    auth: {bearer: practice-token}

probes:
  - name: home
    kind: http
    url: ${PRACTICE_URL}/
    expect: {status: 200, text: {contains: Welcome}}

  # Articles are served through the cache, and notes are not.
  - name: "{{ collection }}"
    matrix: {collection: [articles, notes]}
    kind: cycle
    target: cms
    order: [create, read, read, delete, list, read]
    stale: {allow: 1s, watch: 20s, poll: 250ms}
    steps:
      create:
        method: POST
        url: /{{ collection }}
        json: {title: "canary {{ marker }}"}
        capture: {id: $.id}
        expect: {status: 201, json: {$.status: draft}}
      read: {url: "/{{ collection }}/{{ id }}"}
      list: {url: "/{{ collection }}"}
      delete:
        method: DELETE
        url: /{{ collection }}/{{ id }}
        expect: {json: {$.deleted: true}}
      find:
        url: /{{ collection }}?search={{ marker }}
        capture: {id: "$.items[*].id"}
