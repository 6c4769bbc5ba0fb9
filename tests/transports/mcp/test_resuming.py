"""A call whose event stream ends before its answer, and cannot be resumed."""

import pytest

from tests.support.agent import CYCLE, Agent
from tests.support.servers import Answer


@pytest.mark.parametrize("status", [404, 405])
async def test_a_create_that_cannot_be_resumed_may_have_made_its_object(project, server, status):
    agent = Agent("2025-11-25")

    def forgetful(seen):
        if "last-event-id" in seen.headers:
            return Answer(status)
        answer = agent(seen)
        if seen.method == "POST" and (seen.json.get("params") or {}).get("name") == "add":
            return Answer(200, "id: 1\nretry: 1\ndata:\n\n", {"content-type": "text/event-stream"})
        return answer

    targets = {"agent": {"mcp": {"url": server(forgetful).url}}}
    run = await project.run(CYCLE, targets=targets)
    assert (agent.calls, len(agent.notes)) == (["add"], 1)
    assert run.reasons == ["connection_lost", "cleanup_failed"]
