# An API with a database, a standby, a cache and several edge servers behind it: which one lags?
#
#   pip install '.[sql,redis]'
#   export API_URL=https://api.example.com API_TOKEN=... REDIS_URL=redis://cache:6379/0
#   export PRIMARY_SQL_URL=postgresql://watcher:...@primary/app STANDBY_SQL_URL=...
#   watcher run -c probes/find-the-layer.yaml
#
# Only the API writes. The database users need SELECT on `articles`, and the Redis user GET.

targets:
  layers-api: {base_url: "${API_URL}", auth: {bearer: "${API_TOKEN}"}}
  layers-primary: {sql: "${PRIMARY_SQL_URL}"}
  layers-standby: {sql: "${STANDBY_SQL_URL}"}
  layers-cache: {redis: "${REDIS_URL}"}

probes:
  - name: articles-by-layer
    kind: cycle
    target: layers-api
    every: 5m
    stale: {allow: 2s}
    steps:
      create:
        method: POST
        url: /articles
        json: {title: "canary {{ marker }}"}
        capture: {id: $.id}
      row:
        target: layers-primary
        source: true
        sql: select title from articles where id = :id
        params: {id: "{{ id }}"}
      replica:
        target: layers-standby
        sql: select title from articles where id = :id
        params: {id: "{{ id }}"}
      cached:
        target: layers-cache
        redis: [GET, "article:{{ id }}"]
      edge:
        url: /articles/{{ id }}
        addresses: dns
      delete:
        method: DELETE
        url: /articles/{{ id }}
      # If the reply to `create` is lost, this finds the id.
      find:
        target: layers-primary
        sql: select id, title from articles where title = :title
        params: {title: "canary {{ marker }}"}
        capture: {id: "$[0].id"}
