"""A drift and its marks on the pages."""

import time

from tests.support.recording import recording
from tests.support.servers import Answer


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
    assert sum(v.get("class") == "band" for _, v in page.tags) == 2
    assert any(v.get("class") == "flag" for _, v in page.tags)

    assert "Drifted" not in (await watched.post("/probes/home/accept")).text
    assert (await watched.json("incidents/1"))["resolved_by"] == "accept"
