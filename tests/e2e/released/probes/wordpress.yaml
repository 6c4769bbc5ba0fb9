# WordPress: are edits and deletions served at once, and do drafts stay private?
#
#   export WORDPRESS_URL=https://blog.example.com WORDPRESS_USER=... WORDPRESS_PASSWORD=...
#   watcher run -c probes/wordpress.yaml
#
# Use an application password (Users > Profile) of a user with the Author role.
# Each run creates one draft and removes it for good. Nothing is published.

targets:
  wordpress:
    base_url: ${WORDPRESS_URL}/wp-json/wp/v2
    auth:
      basic: {username: "${WORDPRESS_USER}", password: "${WORDPRESS_PASSWORD}"}
  wordpress-visitor:
    base_url: ${WORDPRESS_URL}/wp-json/wp/v2

x-steps: &steps
  create:
    method: POST
    url: /posts
    json: {title: "canary {{ marker }}", status: draft}
    capture: {id: $.id}
    expect: {status: 201, json: {$.status: draft}}
  # The newest drafts. Without `status`, WordPress lists published posts only.
  list:
    url: /posts?status=draft&orderby=id&per_page=100&_fields=id,title
  # Sent only if create's reply is lost.
  find:
    url: /posts?status=any&search={{ marker }}&_fields=id,title
    capture: {id: "$[*].id"}

probes:
  - name: wordpress-posts
    kind: cycle
    target: wordpress
    every: 15m
    order: [create, read, read, visitor, list, update, read, read, delete, list, read]
    stale: {allow: 2s, watch: 2m}
    steps:
      <<: *steps
      read:
        url: /posts/{{ id }}
      # A cache that ignores who is asking hands the draft to anyone.
      visitor:
        target: wordpress-visitor
        url: /posts/{{ id }}
        shows: never
        absent: {status: 401}
      update:
        method: POST
        url: /posts/{{ id }}
        json: {content: "edit {{ revision }}"}
      delete:
        method: DELETE
        url: /posts/{{ id }}?force=true
        expect: {json: {$.deleted: true}}

  # The soft delete. It needs the trash to be on: EMPTY_TRASH_DAYS must not be 0.
  - name: wordpress-trash
    kind: cycle
    target: wordpress
    every: 15m
    order: [create, read, read, list, delete, list, read]
    stale: {allow: 2s, watch: 2m}
    steps:
      <<: *steps
      read:
        url: /posts/{{ id }}
        # A trashed post still answers 200 to its author. That is not a stale read.
        absent: {json: {$.status: trash}}
      delete:
        method: DELETE
        url: /posts/{{ id }}
        expect: {json: {$.status: trash}}
    # Takes this one post out of the trash, whatever failed before.
    teardown:
      purge:
        method: DELETE
        url: /posts/{{ id }}?force=true
        expect: {json: {$.deleted: true}}
