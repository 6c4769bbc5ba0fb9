# PostgreSQL, MySQL or MariaDB: how far is a replica behind its primary?
#
#   pip install '.[sql]'
#   export PRIMARY_SQL_URL=postgresql://watcher:...@primary/app STANDBY_SQL_URL=...
#   watcher run -c probes/sql-replica.yaml
#
# It needs a table of its own:
#   create table canaries (name varchar(40) primary key, revision varchar(40));
# Each run inserts one row, changes it, and deletes it.

targets:
  sql-primary: {sql: "${PRIMARY_SQL_URL}"}
  sql-standby: {sql: "${STANDBY_SQL_URL}"}

x-row: &row
  sql: select name, revision from canaries where name = :name
  params: {name: "{{ marker }}"}

probes:
  - name: sql-replica
    kind: cycle
    target: sql-primary
    every: 1m
    stale: {allow: 5s, poll: 200ms}
    steps:
      create:
        sql: insert into canaries (name) values (:name)
        params: {name: "{{ marker }}"}
      primary: {<<: *row, source: true}
      replica: {<<: *row, target: sql-standby}
      update:
        sql: update canaries set revision = :revision where name = :name
        params: {name: "{{ marker }}", revision: "{{ revision }}"}
      delete:
        sql: delete from canaries where name = :name
        params: {name: "{{ marker }}"}
