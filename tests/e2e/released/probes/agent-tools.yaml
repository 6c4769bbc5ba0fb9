# An MCP server: are its tools all there and unchanged, and do they do what they did?
#
#   export MCP_URL=https://mcp.example.com/mcp MCP_TOKEN=...
#   watcher run -c probes/agent-tools.yaml
#
# Each cycle creates one draft and deletes it. Change the tools and fields to those of your server.

targets:
  agent-tools:
    mcp: {url: "${MCP_URL}"}
    auth: {bearer: "${MCP_TOKEN}"}

probes:
  # The first list that it sees is the accepted one, until `watcher accept agent-tool-list`.
  - name: agent-tool-list
    kind: tools
    target: agent-tools
    every: 5m
    require: [create_article, get_article, list_articles, delete_article]

  - name: agent-articles
    kind: cycle
    target: agent-tools
    every: 15m
    order: [create, read, read, list, delete, list, read]
    stale: {allow: 2s, watch: 2m, poll: 1s}
    steps:
      create:
        tool: create_article
        arguments: {title: "canary {{ marker }}"}
        capture: {id: $.id}
        # An agent that leaves `status` out must not publish.
        expect: {json: {$.status: draft}}
      read:
        tool: get_article
        arguments: {id: "{{ id }}"}
        # MCP has no 404. Any other error from the tool proves no deletion.
        absent: {is_error: true, text: {contains: nothing has the id}}
      list:
        tool: list_articles
        arguments: {search: canary}
      delete:
        tool: delete_article
        arguments: {id: "{{ id }}"}
        # With an empty reply, an agent cannot tell whether it worked.
        expect: {json: {$.deleted: true}}
      # Sent only if create's reply is lost.
      find:
        tool: list_articles
        arguments: {search: "{{ marker }}"}
        capture: {id: "$.items[*].id"}
