"""kill -9 at each step of a cycle, then a restart."""

import threading

from tests.support.cms import BY_MARKER, FIND, ORDER, THEIRS, UPDATE, Cms, cycle
from tests.support.debts import listed_markers
from tests.support.programs import eventually
from tests.support.servers import HANG_UP


def held_at(server, position, carried_out, killed):
    """A store that holds its nth request, before or after carrying it out, until the kill."""
    cms = Cms()
    cms.server, cms.holding = server(cms), False

    def twist(seen, answer):
        if len(cms.server.requests) != position + 1:
            return answer()
        if carried_out:
            answer()
        cms.holding = True
        killed.wait(90)
        return HANG_UP

    cms.twist = twist
    return cms


def test_a_kill_at_any_step_leaves_nothing_of_ours_and_loses_nothing_of_theirs(project, server):
    killed, stores, probes = threading.Event(), {}, []
    for style, steps in (("id", {"update": UPDATE, "find": FIND}), ("marker", BY_MARKER)):
        for position, step in enumerate(ORDER):
            for carried_out in (False, True):
                name = f"{style}-{position}-{step}-{carried_out}"
                stores[name] = held_at(server, position, carried_out, killed)
                settings = {"name": name, "target": name, "order": ORDER, "timeout": "20s"}
                probes.append(cycle(steps, **settings))
    targets = {name: {"base_url": cms.server.url} for name, cms in stores.items()}
    project.write({"defaults": {"every": "3000d"}, "targets": targets, "probes": probes})

    with project.serve() as served:
        eventually(lambda: all(cms.holding for cms in stores.values()))
        served.kill()
    killed.set()
    assert sum(cms.things != THEIRS for cms in stores.values()) == 16

    with project.serve() as served:
        eventually(lambda: all(cms.things == THEIRS for cms in stores.values()), 90)
        assert served.metric("watcher_missed_runs_total", cause="downtime") == len(probes)
    for name, cms in stores.items():
        methods = [seen.method for seen in cms.server.requests]
        assert cms.things == THEIRS, name
        assert methods.count("POST") + methods.count("PUT") == 1, name
        assert methods.count("PATCH") <= 1, name

    # A record whose object no sweep has seen waits for the next run, which is its control.
    def is_settled_by_a_run():
        project.cli("run")
        return not listed_markers(project)

    eventually(is_settled_by_a_run, 90)
    assert all(cms.things == THEIRS for cms in stores.values())
