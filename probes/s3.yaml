# S3, or a store that speaks its API: do reads and listings follow a write?
#
#   export S3_URL=https://my-bucket.s3.eu-west-1.amazonaws.com AWS_REGION=eu-west-1
#   export AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...
#   watcher run -c probes/s3.yaml
#
# The bucket may also be in the path: S3_URL=https://store.example.com/my-bucket
# The key needs PutObject, GetObject and DeleteObject below canaries/, and ListBucket, without
# which S3 answers 403 for a missing object. In a versioned bucket, have a lifecycle rule expire
# old versions and delete markers below canaries/.

targets:
  bucket:
    base_url: ${S3_URL}
    auth:
      sigv4:
        access_key: ${AWS_ACCESS_KEY_ID}
        secret_key: ${AWS_SECRET_ACCESS_KEY}
        session_token: ${AWS_SESSION_TOKEN:-}
        region: ${AWS_REGION:-us-east-1}
        service: s3

probes:
  - name: s3-objects
    kind: cycle
    target: bucket
    every: 5m
    steps:
      create: {method: PUT, url: "/canaries/{{ marker }}", body: "canary {{ marker }}"}
      object: {url: "/canaries/{{ marker }}"}
      list:
        url: /?list-type=2&prefix=canaries/
        shows: marker
        expect: {text: {contains: ListBucketResult}}
      update: {method: PUT, url: "/canaries/{{ marker }}", body: "{{ marker }} {{ revision }}"}
      delete: {method: DELETE, url: "/canaries/{{ marker }}"}
