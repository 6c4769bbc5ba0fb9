# Redis or Valkey: how far is a replica behind its primary?
#
#   pip install '.[redis]'
#   export REDIS_URL=redis://:...@primary:6379/0 REPLICA_REDIS_URL=redis://:...@replica:6379/0
#   watcher run -c probes/redis-replica.yaml
#
# Each run sets one key and deletes it. The key would also expire by itself after an hour.

targets:
  redis-primary: {redis: "${REDIS_URL}"}
  redis-replica: {redis: "${REPLICA_REDIS_URL}"}

probes:
  - name: redis-replica
    kind: cycle
    target: redis-primary
    every: 1m
    stale: {allow: 1s, poll: 100ms}
    steps:
      create: {redis: [SET, "canary:{{ marker }}", "{{ marker }}", EX, 3600]}
      primary: {redis: [GET, "canary:{{ marker }}"], source: true}
      replica: {redis: [GET, "canary:{{ marker }}"], target: redis-replica}
      delete: {redis: [DEL, "canary:{{ marker }}"]}
