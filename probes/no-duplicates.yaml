# One create makes one object. A proxy or a queue that retries writes can make two.
#
#   export REVIEWS_URL=https://shop.example.com/api REVIEWS_TOKEN=...
#   watcher run -c probes/no-duplicates.yaml
#
# Each run creates one review, counts it in a list, and deletes it. The watcher does not delete a
# copy, which may be someone else's work; `watcher cleanup` lists it. See docs/duplicates.md.

targets:
  reviews:
    base_url: ${REVIEWS_URL}
    auth: {bearer: "${REVIEWS_TOKEN}"}

probes:
  - name: no-duplicates
    kind: cycle
    target: reviews
    every: 30m
    stale: {allow: 2s}
    # After this many runs have left a copy, the probe stops creating until you delete the copies.
    max_leftovers: 5
    steps:
      create:
        method: POST
        url: /reviews
        json: {title: "canary {{ marker }}"}
        capture: {id: $.id}
      read: {url: "/reviews/{{ id }}"}
      # Every cycle looks for copies in the JSON lists that it reads, so this needs no setting.
      # If one create rightly adds several rows, as with translations, add a `count`.
      list:
        url: /reviews?per_page=100
        paginate: {next: $.next, max_pages: 20}
      delete: {method: DELETE, url: "/reviews/{{ id }}"}
      # This finds the review again if the reply to create is lost.
      find: {url: "/reviews?search={{ marker }}", capture: {id: "$.items[*].id"}}
