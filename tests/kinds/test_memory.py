"""What a kind makes of the memory in its probe's row."""

from dataclasses import replace

import pytest

from watcher.model.run import Trigger
from watcher.monitoring.state import ProbeState


@pytest.mark.parametrize(
    "probe", [{"kind": "heartbeat"}, {"kind": "log", "file": "app.jsonl", "max_age": "1h"}]
)
async def test_what_another_kind_remembered_counts_as_nothing(project, probe):
    (project.folder / "app.jsonl").write_text('{"event": "started"}\n')
    config = project.write({"probes": [{"name": "p"} | probe]}).load()
    new = ProbeState(kind=probe["kind"])
    async with project.runner() as runner:
        first, after_a_command = [
            await runner.run(config, config.probes["p"], Trigger.SCHEDULE, state=state)
            for state in (new, replace(new, memory={"checker": "abc", "proven": None}))
        ]
    assert after_a_command.memory is not None
    assert after_a_command.run.reasons == first.run.reasons
