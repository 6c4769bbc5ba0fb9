# Logs of an agent's tool calls. Nothing here sends a request.
#
#   CALL_LOGS_FOLDER   where the exports and logs are written
#
# An export looks like this, with any other columns beside these:
#
#   id,time,tool
#   c-1001,2026-06-03T09:12:44Z,search_posts

probes:
  - name: unknown-tool-calls
    kind: log
    every: 15m
    file: ${CALL_LOGS_FOLDER}/calls*.csv
    from: start               # the first run also judges the rows that are already there
    time_field: time          # an incident began at its first row
    id_field: id              # exports may overlap
    tool_field: tool
    tools_from: [search_posts, get_post, create_post, delete_post]   # or an MCP target's name

  - name: failing-tool-calls
    kind: log
    every: 1m
    file: ${CALL_LOGS_FOLDER}/gateway.jsonl
    time_field: time
    forbid:
      $.response.status: {min: 500}
    threshold: {count: 5, per: 10m}
    max_age: 6h               # a log that has gone quiet proves nothing
