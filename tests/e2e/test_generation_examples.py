"""The generation examples, as shipped, on the practice site: healthy, and under each fault."""

import re
import time
from dataclasses import dataclass, field

import pytest
from PIL import Image

from tests.support.project import ROOT
from watcher.config.load import load
from watcher.demo.site import TOKEN, Site
from watcher.model.run import Trigger
from watcher.web.server import listen, serving, url_of

EXAMPLES = sorted((ROOT / "probes").glob("generation-*.yaml"))
REQUESTS = {
    "model-text": 1,
    "model-stream": 1,
    "model-steady": 5,
    "invoice-json": 1,
    "translation": 1,
    "model-image": 1,
    "video-job": 1,
    "video-in-answer": 1,
}


def variables(url):
    names = {name for file in EXAMPLES for name in re.findall(r"\$\{(\w+)", file.read_text())}
    given = {name: TOKEN if name.endswith("_KEY") else "some-model" for name in names}
    return given | {"LLM_URL": f"{url}/v1", "IMAGE_URL": f"{url}/v1", "VIDEO_URL": f"{url}/v1beta"}


@dataclass
class Practice:
    project: object
    site: Site = field(default_factory=Site)
    posts: list = field(default_factory=list)

    async def __call__(self, scope, receive, send):
        if scope.get("method") == "POST":
            self.posts.append(scope["path"])
        await self.site.app(scope, receive, send)

    async def run(self, probe, fault=None, *, edit=str):
        if fault:
            self.site.faults.switch(fault, True)
        (text,) = [t for file in EXAMPLES if f"name: {probe}\n" in (t := file.read_text())]
        config = self.project.write(edit(text)).load()
        async with self.project.runner() as runner:
            return (await runner.run(config, config.probes[probe], Trigger.MANUAL)).run


@pytest.fixture
async def practice(project):
    served = Practice(project)
    with listen("127.0.0.1", 0) as listener:
        project.env = variables(url_of(listener))
        async with serving(served, listener):
            yield served


def test_every_example_has_a_budget_that_its_schedule_cannot_spend():
    env = variables("http://127.0.0.1:1")
    probes = {name: each for file in EXAMPLES for name, each in load(file, env).probes.items()}

    assert set(probes) == set(REQUESTS)
    for probe in probes.values():
        most, budget = probe.paid_requests_a_day(time.time())
        assert 0 < most < budget, probe.name


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.stem)
def test_no_example_has_a_key_or_a_model_to_fall_back_on(example):
    assert "_API_KEY}" in example.read_text()
    assert ":-" not in example.read_text()


@pytest.mark.parametrize("probe", REQUESTS)
async def test_an_example_passes_on_a_healthy_site(practice, probe):
    run = await practice.run(probe)

    assert (run.outcome, run.reached) == ("pass", "verified"), run.summary
    assert len(practice.posts) == REQUESTS[probe]


@pytest.mark.parametrize(
    ("probe", "fault", "outcome", "reason", "words", "requests"),
    [
        ("invoice-json", "quota-spent", "fail", "quota_exhausted", "no credit", 1),
        ("invoice-json", "rate-limited", "fail", "rate_limited", "Too many", 1),
        ("model-image", "quota-spent", "fail", "quota_exhausted", "no credit", 1),
        ("video-job", "quota-spent", "fail", "quota_exhausted", "429", 1),
        ("video-job", "rate-limited", "fail", "rate_limited", "429", 1),
        ("model-stream", "stream-cut", "fail", "stream_cut", "The capital of", 1),
        ("invoice-json", "json-fenced", "degraded", "invalid_output", "code_fences", 1),
        ("invoice-json", "json-field-missing", "fail", "invalid_output", "total", 2),
        ("model-steady", "unstable-answers", "fail", "unstable_output", "5 distinct", 5),
        ("translation", "damaged-paragraphs", "fail", "invalid_output", "paragraph", 1),
        ("translation", "empty-translation", "fail", "invalid_output", "no text", 1),
        ("model-image", "image-refused", "fail", "refused", "safety", 1),
        ("video-in-answer", "video-as-words", "fail", "media_missing", "lovely idea", 1),
    ],
)
async def test_a_fault_gives_its_own_reason(
    practice, probe, fault, outcome, reason, words, requests
):
    run = await practice.run(probe, fault)

    assert (run.outcome, run.reasons) == (outcome, [reason]), run.summary
    assert words in run.summary
    assert len(practice.posts) == requests


async def test_damaged_paragraphs_trip_one_check(practice):
    run = await practice.run("translation", "damaged-paragraphs")

    (tripped,) = [check.name for check in run.checks if not check.ok]
    assert "paragraphs" in tripped


@pytest.mark.parametrize(("fault", "reasons"), [(None, []), ("edit-unchanged", ["media_not_new"])])
async def test_the_image_example_becomes_an_edit(practice, project, fault, reasons):
    Image.radial_gradient("L").save(project.folder / "photo.png")

    run = await practice.run(
        "model-image", fault, edit=lambda text: text.replace("# input_media:", "input_media:")
    )

    assert run.reasons == reasons, run.summary
    assert practice.posts == ["/v1/images/edits"]


@pytest.mark.parametrize(
    ("probe", "key"), [("model-text", "LLM_API_KEY"), ("video-job", "VIDEO_API_KEY")]
)
async def test_a_wrong_key_is_named(practice, project, probe, key):
    project.env[key] = "not-the-token"

    assert (await practice.run(probe)).reasons == ["auth_rejected"]
