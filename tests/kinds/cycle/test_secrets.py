"""A debt is paid, and a cycle is proven, though what it needs looks like a secret."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.cms import STEPS, THEIRS, readme
from tests.support.debts import heal, leave_one, leftovers, sweep
from tests.support.proving import Bench
from tests.support.servers import Answer

SECRET = "Zq7kP2mW9xTb4Lc8"
HOOK = f"/services/T0A1/B0B2/{SECRET}"


@pytest.fixture
def shares(cms):
    """A cycle whose objects are named by a field called `token`."""
    cms.ids = (f"{SECRET}{number}" for number in range(9))
    plain = cms._answer

    def renamed(seen):
        answer = plain(seen)
        text = json.dumps(answer.body).replace('"id"', '"token"')
        return Answer(answer.status, json.loads(text))

    cms._answer = renamed
    return readme({"create": {"capture": {"id": "$.token"}}}, without=["find"])


async def test_an_id_called_token_is_kept_in_the_debt_and_shown_nowhere(project, cms, shares):
    await leave_one(project, cms, shares)
    cms.twist = lambda seen, answer: Answer(500, f"cannot open {seen.path}")
    [debt] = await sweep(project)
    assert "[removed]" in debt.note
    assert SECRET not in debt.note + debt.address

    heal(cms)
    [debt] = await sweep(project)
    assert (debt.settled, cms.things) == (True, THEIRS)


async def test_a_cycle_whose_id_is_called_token_is_proven(project, cms, shares):
    bench = Bench(project).set({"targets": cms.targets}, **shares)
    await bench.proven()
    assert SECRET not in str(bench.last)


async def test_a_marker_in_a_field_called_password_is_no_secret(project, cms):
    probe = readme({"create": {"json": {"password": "{{ marker }}"}}})
    await Bench(project).set({"targets": cms.targets}, **probe).proven()


async def test_a_secret_that_the_clean_up_does_not_need_is_not_kept(project, cms):
    create = {"json": STEPS["create"]["json"] | {"dsn": f"mysql://u:{SECRET}@db/a"}}
    create["capture"] = {"id": "$.id", "dsn": "$.dsn"}
    await leave_one(project, cms, readme({"create": create}))
    assert SECRET not in str(await leftovers(project))

    project.write({"probes": [{"name": "q", "kind": "http", "url": cms.server.url}]})
    [debt] = await sweep(project)
    assert (debt.settled, cms.things) == (True, THEIRS)


@pytest.mark.parametrize("name", ["p", "renamed"])
@pytest.mark.parametrize("stored", ["[removed]", HOOK.removeprefix("/services/")])
async def test_a_debt_on_a_webhook_is_paid_even_if_its_path_was_stored(project, cms, name, stored):
    plain = cms._answer
    cms._answer = lambda seen: setattr(seen, "target", seen.target[len(HOOK) :]) or plain(seen)
    cms.targets["cms"] |= {"base_url": cms.server.url + HOOK, "auth": {"bearer": "a-token"}}
    await leave_one(project, cms, readme())
    assert SECRET not in str(await leftovers(project))
    with closing(sqlite3.connect(project.db)) as database, database:
        paths = ["/services/[removed]", f"/services/{stored}"]
        database.execute("UPDATE debts SET debt = replace(debt, ?, ?)", paths)

    project.write({"probes": [readme(name=name)], "targets": cms.targets})
    [debt] = await sweep(project)
    assert (debt.settled, cms.things) == (True, THEIRS)


async def test_a_renamed_probe_pays_though_its_steps_hold_a_signature(project, cms):
    probe = readme({"delete": {"url": f"/things/{{{{ id }}}}?sig={SECRET}"}})
    await leave_one(project, cms, probe)
    assert SECRET not in str(await leftovers(project))
    project.write({"probes": [probe | {"name": "renamed"}], "targets": cms.targets})
    [debt] = await sweep(project)
    assert (debt.settled, cms.things) == (True, THEIRS)
