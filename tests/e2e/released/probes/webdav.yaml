# WebDAV, or an object store that takes PUT, GET and DELETE: is a file served as last written?
#
#   export WEBDAV_URL=https://files.example.com/canaries WEBDAV_USER=... WEBDAV_PASSWORD=...
#   watcher run -c probes/webdav.yaml
#
# The URL names a folder that exists. Each run writes one small file there and deletes it.
# For a store that takes a token, write `auth: {bearer: ...}`. Requests are not signed (SigV4).

targets:
  webdav:
    base_url: ${WEBDAV_URL}
    auth:
      basic: {username: "${WEBDAV_USER}", password: "${WEBDAV_PASSWORD}"}

probes:
  - name: webdav-files
    kind: cycle
    target: webdav
    every: 5m
    # The read before create catches a cached 404 that would hide the new file.
    order: [read, create, read, read, update, read, read, delete, read]
    stale: {allow: 2s, watch: 2m}
    # The watcher names the file, so it can delete it even if create's reply is lost: no `find`.
    steps:
      create:
        method: PUT
        url: /{{ marker }}.txt
        body: "canary {{ marker }} {{ revision }}"
      read:
        url: /{{ marker }}.txt
      update:
        method: PUT
        url: /{{ marker }}.txt
        body: "canary {{ marker }} {{ revision }}"
      delete:
        method: DELETE
        url: /{{ marker }}.txt
