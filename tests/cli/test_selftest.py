"""`selftest` and `replay` as a user runs them."""

from contextlib import closing

from tests.support.proving import Bench
from tests.support.servers import Answer
from watcher.store import selftests
from watcher.store.connect import connect

HOSTILE = "\x1b[2J[bold]pool[/bold]"


async def test_selftest_prints_who_caught_what_and_stores_the_proof(project, server):
    site = server(lambda _: Answer(200, {"title": HOSTILE}))
    bench = Bench(project).set(url=site.url, expect={"json": {"$.title": {"min_length": 1}}})
    await bench.run()

    good = project.cli("selftest", "p*")
    changed = bench.probe | {"expect": {"json": {"$.title": "other"}}}
    bad = project.write({"probes": [changed, changed | {"name": "new"}]}).cli("selftest")

    assert (good.returncode, bad.returncode) == (0, 1)
    assert good.stdout.startswith("PROVEN p")
    assert ["$.title", "is", "missing", "$.title"] in map(str.split, good.stdout.splitlines())
    assert "NOT PROVEN new" in bad.stdout
    assert "`watcher run new`" in bad.stdout
    assert "[bold]pool" in bad.stdout
    assert "\x1b" not in bad.stdout
    with closing(connect(str(project.db))) as database, database.reading() as connection:
        proof = selftests.every(connection)["p"]
    config = project.load()
    assert (proof.ok, proof.fingerprint) == (False, config.fingerprint(config.probes["p"]))
    assert len(site.requests) == 1


async def test_replay_shows_both_verdicts_and_changes_no_stored_one(project, server):
    answers = [Answer(409, HOSTILE), Answer(500), Answer(200)]
    bench = Bench(project).set(url=server(lambda _: answers.pop()).url)
    passed, _, unknown = [await bench.run() for _ in range(3)]
    bench.set(classify=[{"reason": "pool", "layer": "service", "when": {"status": 409}}])

    everything = project.cli("replay")
    (only,) = project.json("replay", "--unclassified")

    assert everything.returncode == 1
    assert "1 changed, 2 unchanged, 0 not replayable" in everything.stdout
    assert "fail unexpected_status (unknown)  fail pool (service)" in everything.stdout
    assert "\x1b" not in everything.stdout
    assert (only["id"], only["reason"], only["changed"]) == (unknown.id, "pool", True)
    assert only["was"]["reason"] == "unexpected_status"
    assert project.cli("replay", passed.id).returncode == 0
