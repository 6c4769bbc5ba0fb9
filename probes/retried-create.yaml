# A create that is sent twice with the same idempotency key makes only one object.
#
#   export ORDERS_URL=https://shop.example.com/api ORDERS_TOKEN=...
#   watcher run -c probes/retried-create.yaml
#
# Each run sends the same order twice, counts the orders, and deletes them. Use an account whose
# orders are neither charged nor shipped. See docs/duplicates.md.

targets:
  orders:
    base_url: ${ORDERS_URL}
    auth: {bearer: "${ORDERS_TOKEN}"}

probes:
  - name: retried-create
    kind: cycle
    target: orders
    every: 30m
    # The watcher looks for a second order for this long. Set it to the longest lag of your search.
    stale: {allow: 5s}
    steps:
      create:
        method: POST
        url: /orders
        # The UUID is new in each run, and the same in both of its requests.
        headers: {Idempotency-Key: "{{ uuid }}"}
        json: {title: "canary {{ marker }}"}
        capture: {id: $.id}
        repeat: 2
        # Sending both at once finds a server that looks up the key and only then inserts.
        together: true
      read: {url: "/orders/{{ id }}"}
      delete: {method: DELETE, url: "/orders/{{ id }}"}
      # This counts the orders, so it must capture the id of every match.
      find: {url: "/orders?search={{ marker }}", capture: {id: "$.items[*].id"}}
