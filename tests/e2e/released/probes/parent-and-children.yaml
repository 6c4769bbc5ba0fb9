# Objects that live inside another: a task in a project that is made for the run.
#
#   export PROJECTS_URL=https://tracker.example.com/api PROJECTS_TOKEN=...
#   watcher run -c probes/parent-and-children.yaml
#
# Each run creates one project and one task, and deletes both.

targets:
  projects:
    base_url: ${PROJECTS_URL}
    auth: {bearer: "${PROJECTS_TOKEN}"}

probes:
  - name: project-tasks
    kind: cycle
    target: projects
    every: 15m
    # The lists before create give a cache the chance to keep an empty one.
    order: [list, list, create, read, read, list, delete, list, read]
    stale: {allow: 2s, watch: 2m}
    setup:
      project:
        method: POST
        url: /projects
        # The parent holds the marker too: after a crash it is deleted only if it shows it.
        json: {name: "canary {{ marker }}"}
        capture: {project: $.id}
    steps:
      create:
        method: POST
        url: /projects/{{ project }}/tasks
        json: {title: "canary {{ marker }}"}
        capture: {id: $.id}
      # A reply that holds the marker counts as showing the task. If yours repeats the
      # project's name, say what the task looks like with `present`.
      read:
        url: /projects/{{ project }}/tasks/{{ id }}
      list:
        url: /projects/{{ project }}/tasks
      delete:
        method: DELETE
        url: /projects/{{ project }}/tasks/{{ id }}
      # Sent only if create's reply is lost.
      find:
        url: /projects/{{ project }}/tasks
        capture: {id: "$[*].id"}
    # Runs whatever failed before.
    teardown:
      # Recovers the project's id if setup's reply was lost.
      find:
        url: /projects?search={{ marker }}
        capture: {project: "$[*].id"}
      project:
        method: DELETE
        url: /projects/{{ project }}
