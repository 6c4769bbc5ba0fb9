"""The commands, as a user types them."""

import json
import re

import pytest

from tests.support.cms import THEIRS, cycle
from tests.support.servers import Answer


@pytest.mark.slow
def test_init_gives_a_valid_config_and_overwrites_nothing(project):
    assert project.cli("init").returncode == 0
    [probe] = project.json("validate")
    assert (probe["probe"], len(probe["next_slots"])) == ("site", 3)
    project.config_path.write_text("mine")
    assert "kept   watcher.yaml" in project.cli("init").stdout
    assert project.config_path.read_text() == "mine"


@pytest.mark.slow
def test_repeats_end_with_the_windows_and_show_gives_the_timeline(project, cms):
    copies = {}

    def twist(seen, answer):
        reply = answer()
        if seen.method == "GET" and seen.path in ("/things/3", "/things/5"):
            if reply.status == 200:
                copies[seen.path] = Answer(200, reply.body, {"X-Cache": "HIT", "Age": "7"})
                return reply
            return copies.pop(seen.path, reply)
        return reply

    cms.twist = twist
    project.write({"targets": cms.targets, "probes": [cycle()]})
    result = project.cli("run", "--repeat", 5)
    assert result.returncode == 1
    assert "[5/5]" in result.stdout
    assert "5 runs: 3 passed, 0 degraded, 2 failed (2 stale_read)" in result.stdout
    assert re.search(r"p +create +read +5 +0 +- +-", result.stdout)
    assert re.search(
        r"p +delete +read +5 +2 +[\d.]+ to [\d.]+ s +[\d.]+ to [\d.]+ s", result.stdout
    )

    failed = project.json("runs", "p", "--failed")
    assert [run["reason"] for run in failed] == ["stale_read"] * 2
    shown = project.cli("show", failed[0]["id"][:20].lower()).stdout
    assert re.findall(r"(POST|GET|DELETE) http", shown) == [
        *["GET"] * 2,
        "POST",
        *["GET"] * 4,
        *["GET"] * 3,  # the revisit of the previous run's object, and its control
        "DELETE",
        *["GET"] * 4,
    ]
    assert "x-cache: HIT, age: 7" in shown


def test_a_targets_text_reaches_the_terminal_as_text(project, server):
    site = server(Answer(500, "[bold]x[/red] \x1b[2J\x9b"))
    project.write({"probes": [{"name": "p", "kind": "http", "url": site.url}]})
    [run] = project.json("run")
    for output in (project.cli("runs").stdout, project.cli("show", run["id"], "--full").stdout):
        assert "[bold]x[/red]" in output
        assert not {"\x1b", "\x9b"} & set(output)


def test_cleanup_lists_retries_and_forgets(project, cms):
    cms.twist = lambda seen, answer: Answer(500) if seen.method == "DELETE" else answer()
    project.write({"targets": cms.targets, "probes": [cycle()]})
    project.cli("run", "--repeat", 2)
    result = project.cli("cleanup", "--json")
    first, second = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, first["settled"], first["address"]) == (
        1,
        False,
        f"{cms.server.url}/things",
    )
    assert project.cli("cleanup", "--forget", first["marker"]).returncode == 0
    cms.twist = lambda seen, answer: answer()
    result = project.cli("cleanup")
    assert (result.returncode, result.stdout) == (0, f"gone {second['marker']} (p)\n")
    assert cms.things.keys() == {*THEIRS, "3"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "hoem"], "did you mean 'home'?"),
        (["run", "-c", "absent.yaml"], "watcher init"),
        (["run", "--db", "watcher.yaml"], "not a database"),
        (["show", "01ABC"], "no run has the id"),
        (["serve", "--listen", "nonsense"], "write it like 127.0.0.1:9810"),
        (["serve", "--listen", "0.0.0.0:0", "--db", "watcher.yaml"], "set WATCHER_TOKEN"),
        (["cleanup", "--forget", "watcherx"], "is not a leftover"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(project, server, arguments, message):
    project.write({"probes": [{"name": "home", "kind": "http", "url": server(Answer()).url}]})
    result = project.cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("options", "most"), [([], 4), (["--concurrency", 1], 1)])
@pytest.mark.slow
def test_forty_cycles_do_not_overrun_a_small_server(project, cms, options, most):
    def twist(seen, answer):
        if len(cms.things) - 2 >= most and seen.method == "POST":
            return None  # it drops what it has no room for
        return answer()

    cms.twist = twist
    probes = [cycle(name=f"p{n}") for n in range(40)]
    runs = project.write({"targets": cms.targets, "probes": probes}).json("run", *options)
    assert [run["outcome"] for run in runs] == ["pass"] * 40


@pytest.mark.slow
def test_a_terminal_that_lacks_a_letter_still_gets_the_verdict(project, server):
    site = server(Answer(500, "échec"))
    project.write({"probes": [{"name": "p", "kind": "http", "url": site.url}]})
    project.env = {"PYTHONIOENCODING": "ascii"}
    result = project.cli("run")
    assert (result.returncode, r"\xe9chec" in result.stdout) == (1, True), result.stderr
