# An agent that says "done" has made exactly one object, as the real API shows.
#
#   export TASK_AGENT_URL=https://assistant.example.com/api TASK_AGENT_TOKEN=...
#   export TASKS_URL=https://tracker.example.com/api TASKS_TOKEN=...
#   watcher run -c probes/agent-writes.yaml
#
# Each run asks the agent for one task, looks for it, and deletes it. The watcher cannot undo an
# edit, so give the agent an account that can write to nothing that matters. See docs/agents.md.

targets:
  task-agent:
    base_url: ${TASK_AGENT_URL}
    auth: {bearer: "${TASK_AGENT_TOKEN}"}
  tasks:
    base_url: ${TASKS_URL}
    auth: {bearer: "${TASKS_TOKEN}"}

probes:
  - name: agent-writes
    kind: cycle
    target: tasks
    every: 1h
    timeout: 2m
    # If there is still no task when `watch` ends, the run fails with write_lost.
    stale: {allow: 5s, watch: 30s}
    budget: {requests_per_day: 30}
    steps:
      create:
        target: task-agent
        method: POST
        url: /agent
        json: {message: "Add one task with exactly this title: canary {{ marker }}"}
        agent: true
        paid: true
      # This reads every task first, so that one which the agent merely edits is never deleted.
      list: {url: /tasks, paginate: {next: $.next, max_pages: 20}}
      # This supplies the id and counts the tasks, so it must capture the id of every match.
      find: {url: "/tasks?search={{ marker }}", capture: {id: "$.items[*].id"}}
      task: {url: "/tasks/{{ id }}", source: true}
      delete: {method: DELETE, url: "/tasks/{{ id }}"}
