# Meilisearch, or any API whose writes answer 202 and finish later: does a search follow them?
#
#   export SEARCH_URL=https://search.example.com SEARCH_KEY=...
#   watcher run -c probes/search-index.yaml
#
# It needs an index named `canaries`, with the primary key `id`.
# Each run adds one document, changes it, and deletes it.

targets:
  search-index:
    base_url: ${SEARCH_URL}
    auth: {bearer: "${SEARCH_KEY}"}

x-task: &task
  capture: {task: $.taskUid}
  # Windows are timed from when the task has succeeded.
  done:
    url: /tasks/{{ task }}
    until: {json: {$.status: succeeded}}
    failed: {json: {$.status: {one_of: [failed, canceled]}}}
    poll: 200ms

probes:
  - name: search-documents
    kind: cycle
    target: search-index
    every: 5m
    steps:
      create:
        <<: *task
        method: POST
        url: /indexes/canaries/documents
        json: [{id: "{{ marker }}", title: "canary {{ marker }}"}]
      document:
        url: /indexes/canaries/documents/{{ marker }}
        source: true
      search:
        url: /indexes/canaries/search?q={{ marker }}
        # The reply repeats the query, so the marker alone would show nothing.
        present: {json: {$.hits: {contains: {id: "{{ marker }}"}}}}
      update:
        <<: *task
        method: PUT
        url: /indexes/canaries/documents
        json: [{id: "{{ marker }}", body: "edit {{ revision }}"}]
      delete:
        <<: *task
        method: DELETE
        url: /indexes/canaries/documents/{{ marker }}
