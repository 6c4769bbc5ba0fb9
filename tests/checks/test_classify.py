"""Rules rename failures, and do nothing else."""

import pytest

from tests.support.servers import Answer, free_port

BLOCKED = {"reason": "blocked", "layer": "access", "when": {"text": {"contains": "firewall"}}}


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (Answer(418, "firewall"), ("fail", "blocked", "access")),
        (Answer(418, "teapot"), ("fail", "unexpected_status", "unknown")),
        (Answer(200, "firewall"), ("pass", None, None)),
    ],
)
async def test_only_a_failure_that_fits_is_renamed(project, server, answer, verdict):
    run = await project.run({"url": server(answer).url}, classify=[BLOCKED])
    assert (run.outcome, run.reason, run.layer) == verdict


async def test_the_probes_first_fitting_rule_wins(project, server):
    own = [{"reason": "quota_exhausted", "when": {"status": "4xx"}}, BLOCKED]
    probe = {"url": server(Answer(418, "firewall")).url, "classify": own}
    run = await project.run(probe, classify=[BLOCKED])
    assert (run.reason, run.layer) == ("quota_exhausted", "quota")


async def test_a_failure_with_no_reply_fits_no_rule(project):
    rule = BLOCKED | {"when": {"text": {"not_contains": "a"}}}
    run = await project.run({"url": f"http://127.0.0.1:{free_port()}"}, classify=[rule])
    assert run.reason == "connect_failed"
