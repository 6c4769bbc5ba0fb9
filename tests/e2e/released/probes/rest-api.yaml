# A REST collection: does a read show each write, and is a deleted article gone?
#
#   export REST_URL=https://cms.example.com/api REST_TOKEN=...
#   watcher run -c probes/rest-api.yaml
#
# Each run creates one draft and deletes it. Change the paths and fields to those of your API.

targets:
  rest-api:
    base_url: ${REST_URL}
    auth: {bearer: "${REST_TOKEN}"}

probes:
  - name: rest-articles
    kind: cycle
    target: rest-api
    every: 5m
    # Many caches keep a reply only from its second read on, so read twice before a write.
    # A reader proves a deletion only if it saw the article first: hence the early list.
    order: [create, read, read, list, update, read, read, delete, list, read]
    # Stale for up to `allow` is degraded, and longer fails. `watch` should outlast the cache.
    stale: {allow: 2s, watch: 2m, poll: 1s}
    steps:
      create:
        method: POST
        url: /articles
        # The marker is unique to the run. It is how the watcher knows its own article.
        json: {title: "canary {{ marker }}"}
        capture: {id: $.id}
        # If the default ever becomes "published", every client's drafts go public.
        expect: {status: 201, json: {$.status: draft}}
      read:
        url: /articles/{{ id }}
      list:
        url: /articles?per_page=100
        # Without every page, an article further down would look deleted.
        paginate: {next: $.next, max_pages: 20}
      update:
        method: PATCH
        url: /articles/{{ id }}
        # The revision changes with each write, so an old copy can be told from the new one.
        json: {body: "edit {{ revision }}"}
      delete:
        method: DELETE
        url: /articles/{{ id }}
        expect: {json: {$.deleted: true}}
      # Sent only if create's reply is lost. An id counts only if its article holds the marker.
      find:
        url: /articles?search={{ marker }}
        capture: {id: "$.items[*].id"}
