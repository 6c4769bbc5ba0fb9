"""A drift and its marks on the pages."""

import json
import time
from dataclasses import replace
from itertools import count

import pytest

from tests.support import providers as says
from tests.support.people import ON_CALL
from tests.support.recording import recording
from tests.support.servers import Answer
from watcher.model.drift import Drift, Unit
from watcher.model.host_load import HostLoad
from watcher.monitoring.drift.texts import Text
from watcher.store import incidents
from watcher.store.baselines import Baselines

ACCEPT = "/probes/home/accept"


def of_class(page, name):
    return [values for _, values in page.tags if values.get("class") == name]


def heights(shape):
    """The heights of a chart's line or band, in per cent of the chart, from the left."""
    return [100 - float(point.split(",")[1]) for point in shape["points"].split()]


def first_chart(page):
    """The heights of its line, and the top of its band."""
    return heights(of_class(page, "series")[0]), max(heights(of_class(page, "band")[0]))


class Model:
    """A provider whose replies the test changes, and a probe of it that is run only by the test."""

    def __init__(self, server):
        self.name, self.text, self.status = "large-1", "Paris " * 40, 200
        self.usage = {"prompt_tokens": 34}
        self.probe = {"name": "home", "kind": "generation", "api": "openai-chat", "model": "m"}
        self.probe |= {"base_url": server(self).url, "prompt": "?", "paused": True, "every": "1h"}
        self.config = {"probes": [self.probe]}

    def __call__(self, _):
        choice = {"message": {"role": "assistant", "content": self.text}, "finish_reason": "stop"}
        return Answer(self.status, {"model": self.name, "choices": [choice], "usage": self.usage})


@pytest.fixture
def model(server):
    return Model(server)


@pytest.fixture
async def runs(project, model):
    """The probe has learnt that it takes 0.1 s."""
    async with recording(project, model.config, time.time() - 6000) as recorded:
        await recorded.run(100)
        yield recorded


async def change_baseline(runs, change):
    def write(connection):
        store = Baselines(connection, ["home"])
        learnt = store.get("home")
        store.put("home", learnt._replace(baseline=change(learnt.baseline)), {})
        store.write()

    await runs.runner.store.write(write)


async def move_duration(runs, seconds):
    def moved(baseline):
        level = baseline.levels["duration"]
        level = level._replace(drift=replace(level.drift, now=seconds))
        return baseline._replace(levels={**baseline.levels, "duration": level})

    await change_baseline(runs, moved)


async def test_a_drift_is_drawn_with_its_band_and_marks_and_can_be_accepted(project, watch, server):
    probe = {"name": "home", "kind": "http", "every": "3000d", "url": server(Answer()).url}
    promises = [{"name": "quick", "probes": "home"}]
    async with recording(project, {"probes": [probe]}, time.time() - 30 * 3600) as earlier:
        await earlier.run(340, every=300)
        await earlier.run(15, seconds=0.8, every=300)
    watched = await watch(probe, promises=promises)
    mark = {"text": "<b>deploy</b>", "at": "100m ago", "url": "https://ci.example.com/42"}
    assert (await watched.http.post("/api/v1/marks", json=mark)).status_code == 201
    assert (await watched.http.post("/api/v1/marks", json=mark | {"probe": "x"})).status_code == 400

    assert "1 probe has drifted" in (await watched.get("/")).text
    assert "it would notice 3 times the duration" in (await watched.get("/coverage")).text
    incident = await watched.get("/incidents/1")
    assert "after <b>deploy</b>" in incident.text
    assert "https://ci.example.com/42" in incident.addresses()
    page = await watched.get("/probes/home")
    assert "duration is 0.8 s, usually 0.1 s" in page.text
    assert "Passing, but drifted" in incident.briefing
    assert "or someone accepts them" in incident.briefing
    assert ("home drifted" in page.text, "passing" in page.text) == (True, False)
    assert "1 drifted 0 no verdict yet 0 passing" in (await watched.get("/probes")).text
    assert len(of_class(page, "band")) == 2
    assert any(v.get("class") == "flag" for _, v in page.tags)

    assert "Drifted" not in (await watched.post("/probes/home/accept", **page.accept_form())).text
    assert (await watched.json("incidents/1"))["resolved_by"] == "accept"


@pytest.mark.parametrize("path", ["/probes/home", "/incidents/1"])
async def test_accept_takes_the_value_that_was_shown_and_only_once(runs, model, watch, path):
    await runs.run(15, seconds=0.75)
    watched = await watch(model.probe)
    page = await watched.get(path)
    assert "duration: 0.75 s" in page.text
    form = page.accept_form() | {"shown": int(page.shown()) - 1}
    await move_duration(runs, 0.8)
    for _ in range(2):
        assert (await watched.post(ACCEPT, **form)).status == 200
    incident = await watched.json("incidents/1")
    assert incident["resolved_by"] == "accept"
    assert incident["drifts"][0]["now"] == json.loads(form["expected"])["drifts"][0]["now"]


@pytest.mark.parametrize(
    ("meanwhile", "words"),
    [
        ("another series", '"model" has drifted too, to "small-2"'),
        ("another value", '"duration" is now 2 s, and no longer 0.75 s'),
        ("its end", 'The drift of "duration" has ended'),
    ],
)
async def test_a_page_that_is_out_of_date_accepts_nothing(runs, model, watch, meanwhile, words):
    await runs.run(15, seconds=0.75)
    watched = await watch(model.probe)
    form = (await watched.get("/probes/home")).accept_form()
    if meanwhile == "another series":
        model.name = "small-2"
        await runs.run(6, seconds=0.75)
    elif meanwhile == "another value":
        await move_duration(runs, 2.0)
    else:
        await runs.run(60)
    page = await watched.post(ACCEPT, **form)
    assert (page.status, "out of date" in page.text, words in page.text) == (409, True, True)
    refused = await watched.http.post(f"/api/v1{ACCEPT}", content=form["expected"])
    assert (refused.status_code, words in refused.json()["error"]) == (409, True)
    assert (await watched.json("incidents/1"))["resolved_by"] != "accept"


@pytest.mark.parametrize("with_a_condition", [False, True])
async def test_the_api_says_which_values_it_took(runs, model, watch, with_a_condition):
    await runs.run(15, seconds=0.75)
    watched = await watch(model.probe)
    drifts = (await watched.json("incidents/1"))["drifts"]
    for wrong in ("[]", '{"drift": []}', '{"drifts": [{"series": "duration", "now": NaN}]}'):
        assert (await watched.http.post(f"/api/v1{ACCEPT}", content=wrong)).status_code == 400
    assert (await watched.post(ACCEPT)).status == 409
    body = {"drifts": drifts} if with_a_condition else None
    assert (await watched.http.post(f"/api/v1{ACCEPT}", json=body)).json()["drifts"] == drifts


@pytest.mark.parametrize("later", [40, pytest.param(4000, marks=pytest.mark.slow)])
async def test_the_chart_opens_on_the_onset_with_its_step_and_mark(runs, model, watch, later):
    onset = runs.now + 1
    await runs.run(later, seconds=0.75)
    watched = await watch(model.probe)
    mark = {"text": "deploy", "at": f"{time.time() - onset + 5:.0f}s ago"}
    assert (await watched.http.post("/api/v1/marks", json=mark)).status_code == 201
    assert "/probes/home#drift" in (await watched.get("/incidents/1")).addresses()
    page = await watched.get("/probes/home")
    line, band = first_chart(page)
    assert max(line[:60]) < band < min(line[60:])
    classes = [values.get("class") for _, values in page.tags]
    assert [name for name in classes if name in ("series", "onset", "flag")][:3] == [
        "series",
        "onset",
        "flag",
    ]


async def test_a_small_drift_lies_outside_the_band(runs, model, watch):
    await runs.run(15, seconds=0.75)
    await runs.run(3, seconds=0.17)
    await move_duration(runs, 0.17)
    line, band = first_chart(await (await watch(model.probe)).get("/probes/home"))
    assert line[0] < band < line[-1]


async def test_a_fall_lies_below_the_band(runs, model, watch):
    model.text = "Paris " * 4
    await runs.run(100)
    page = await (await watch(model.probe)).get("/probes/home")
    line, band = heights(of_class(page, "series")[1]), heights(of_class(page, "band")[1])
    assert max(line) < min(band)


async def test_a_changed_model_is_drawn_as_a_row_for_each_name(runs, model, watch):
    for model.name in ("small-2", "tiny-3"):
        await runs.run(10)
    page = await (await watch(model.probe)).get("/probes/home")
    assert "large-1 (usual) small-2 tiny-3" in page.text
    rows = [values["y1"] for values in of_class(page, "tick")]
    assert [rows.count(row) for row in dict.fromkeys(rows)] == [50, 10, 10]


async def test_a_share_is_drawn_as_a_step(project, server, watch):
    answer = [Answer()]
    probe = {"name": "home", "kind": "http", "url": server(lambda _: answer[0]).url}
    probe |= {"alert_after": 3, "paused": True}
    async with recording(project, {"probes": [probe]}) as runs:
        await runs.run(100)
        for answer[0] in [Answer(500), Answer(), Answer()] * 13:
            await runs.run()
    page = await (await watch(probe)).get("/probes/home")
    line, _ = first_chart(page)
    assert (line[0], line[-1] > 50, "20%" in page.text) == (0, True, True)


async def test_a_drift_without_a_chart_is_shown_with_its_evidence(project, runs, model, watch):
    times = {"last_usual_at": None, "began_at": runs.now, "detected_at": runs.now}
    evidence = ("The answer <b>7</b> became rarer.", "About 1 request in 6 is affected.")
    drift = Drift(series="who", unit=Unit.NAME, usual="a", now="b", evidence=evidence, **times)
    await change_baseline(runs, lambda b: b._replace(texts={"who": Text("a", drift=drift)}))
    await runs.run()
    watched = await watch(model.probe)
    shown = [(await watched.get(path)).text for path in ("/probes/home", "/incidents/1")]
    await runs.runner.store.write(lambda c: incidents.resolve(c, 1, ON_CALL, time.time()))
    shown += [(await watched.get("/incidents/1")).text, project.cli("incidents", 1).stdout]
    for text in shown:
        assert all(words in text for words in ('who is "b", usually "a"', *evidence))


async def test_the_page_says_when_times_are_left_out(runs, model, watch):
    watched = await watch(model.probe)
    assert "left out" not in (await watched.get("/probes/home")).text
    await runs.run(40, seconds=0.3, load=HostLoad(waiting=0.8))
    assert "left out for 40 of the runs" in (await watched.get("/probes/home")).text


async def test_a_changed_count_is_drawn_in_rows_and_accepted_only_as_shown(runs, model, watch):
    model.usage = {"prompt_tokens": 1200}
    await runs.run(6)
    watched = await watch(model.probe)
    page = await watched.get("/probes/home")
    assert "34 (usual) 1,200" in page.text

    model.usage = {"prompt_tokens": 1210}
    await runs.run(6)
    assert (await watched.post(ACCEPT, **page.accept_form())).status == 409


async def test_the_page_says_how_far_the_model_is_learnt(project, model, server, watch):
    words = (f"word{number}" for number in count())
    del model.probe["prompt"]
    url = server(lambda _: says.text("openai-chat", next(words))).url
    model.probe |= {"identity": True, "base_url": url}
    async with recording(project, model.config) as runs:
        await runs.run(3)
    assert "3 of 30 runs" in (await (await watch(model.probe)).get("/probes/home")).text


async def test_a_drift_that_is_back_to_usual_says_so_before_it_is_accepted(project, model, watch):
    async with recording(project, model.config, time.time() - 33 * 3600) as runs:
        await runs.run(340, every=300)
        await runs.run(15, seconds=0.8, every=300)
        watched = await watch(model.probe)
        earlier_form = (await watched.get("/probes/home")).accept_form()
        await runs.run(20, every=300)
    incident = await watched.json("incidents/1")
    assert (incident["resolved_at"], incident["drifts"][0]["back_to_usual"]) == (None, True)
    assert "went back to usual" in incident["summary"]
    assert (await watched.post(ACCEPT, **earlier_form)).status == 409
    for path in ("/probes/home", "/incidents/1"):
        page = await watched.get(path)
        assert ("duration was 0.8 s" in page.text, "Now 0.8 s" in page.text) == (True, False)
    assert (await watched.post(ACCEPT, **page.accept_form())).status == 200
