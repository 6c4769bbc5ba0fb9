"""A paid reader, such as a model that answers from documents, is asked as little as possible."""

import json
import random
import re

import pytest

from tests.support.cms import THEIRS, UPDATE, readme
from tests.support.debts import count, leftovers
from tests.support.proving import Bench, catchers
from tests.support.servers import Answer
from watcher.config.problems import ConfigError
from watcher.kinds.cycle.paid import questions
from watcher.kinds.cycle.windows import Freshness, Read, Stale

DOCUMENT = {"json": {"title": "canary {{ marker }}", "text": "{{ topic }} means {{ marker }}"}}
ASK = {"method": "POST", "url": "/ask", "json": {"q": "What is {{ topic }}?"}, "paid": True}
OUTSIDER = ASK | {"url": "/ask/outsider", "shows": "never"}
NO_IDEA = Answer(200, {"answer": "I do not know."})


class Rag:
    """Answers from its index. `knows(n)` says whether the nth question finds the document."""

    def __init__(self, cms):
        self.cms, self.index, self.asked = cms, {}, []
        self.knows = lambda n: True
        self.forgets, self.leaks, self.miss = True, False, NO_IDEA
        cms.twist = self

    def __call__(self, seen, answer):
        if not seen.path.startswith("/ask"):
            answered = answer()
            if seen.method in ("POST", "PATCH"):
                self.index = {answered.body["text"].split()[0]: json.dumps(answered.body)}
            elif seen.method == "DELETE" and self.forgets:
                self.index = {}
            return answered
        self.asked.append(seen.path)
        text = self.index.get(re.search(r"topic\w+", seen.json["q"])[0])
        may_see = seen.path == "/ask" or self.leaks
        is_found = text and may_see and self.knows(self.asked.count("/ask"))
        return Answer(200, {"answer": text}) if is_found else self.miss


@pytest.fixture
def rag(cms):
    return Rag(cms)


def asking(steps=None, **settings):
    usual = {"create": DOCUMENT, "ask": ASK, "outsider": OUTSIDER}
    return readme(usual | (steps or {}), **settings)


async def test_a_healthy_run_asks_eleven_questions_and_says_how_sure_it_is(project, cms, rag):
    bench = Bench(project).set({"targets": cms.targets}, **asking())

    test = await bench.proven()

    assert bench.last.outcome == "pass"
    assert rag.asked == ["/ask"] * 2 + ["/ask/outsider"] * 3 + ["/ask"] * 3 + ["/ask/outsider"] * 3
    assert "1 of 1 test answer" in bench.last.summary
    assert "about 1 run in 10" in bench.last.summary
    assert catchers(test)["outsider shows the object"]
    assert (cms.things, await leftovers(project)) == (THEIRS, [])


def test_its_runs_grow_surer_and_never_ask_about_an_older_document(project, cms, rag):
    project.write({"targets": cms.targets, "probes": [asking()]})

    summaries = [project.json("run")[0]["summary"] for _ in range(3)]

    assert "3 of 3 test answers" in summaries[-1]
    assert "about 1 run in 35" in summaries[-1]
    assert len(rag.asked) == 3 * 11
    assert len({seen.json["q"] for seen in cms.server.requests if seen.path == "/ask"}) == 3


async def test_an_update_is_asked_about_once(project, cms, rag):
    await Bench(project).set({"targets": cms.targets}, **asking({"update": UPDATE})).proven()

    assert rag.asked.count("/ask") == 2 + 1 + 3


async def test_one_answer_from_a_deleted_document_is_enough(project, cms, rag):
    rag.forgets = False

    run = await project.run(asking(), targets=cms.targets)

    assert (run.outcome, run.reasons) == ("fail", ["stale_read"])
    assert "still answered from the deleted document" in run.summary
    assert (rag.asked.count("/ask"), cms.things) == (3, THEIRS)


async def test_a_deleted_document_is_noticed_behind_two_answers_without_it(project, cms, rag):
    rag.forgets, rag.knows = False, lambda n: n not in (3, 4)

    run = await project.run(asking(), targets=cms.targets)

    assert (run.outcome, run.reasons) == ("fail", ["stale_read"])


async def test_a_document_that_is_never_used_fails_after_three_questions(project, cms, rag):
    rag.knows = lambda n: False

    run = await project.run(asking(), targets=cms.targets)

    assert (run.outcome, run.reasons, rag.asked) == ("fail", ["stale_read"], ["/ask"] * 3)
    assert "I do not know" in run.summary
    assert cms.things == THEIRS


@pytest.mark.parametrize(
    ("missed", "outcome"), [({1}, "degraded"), ({1, 2}, "degraded"), ({2}, "pass")]
)
async def test_an_answer_that_leaves_the_marker_out_by_chance_fails_nothing(
    project, cms, rag, missed, outcome
):
    rag.knows = lambda n: n not in missed
    bench = Bench(project).set({"targets": cms.targets}, **asking())

    await bench.proven()

    assert bench.last.outcome == outcome


async def test_a_leak_is_noticed_though_indexing_lags(project, cms, rag):
    rag.leaks, rag.knows = True, lambda n: n > 2

    run = await project.run(asking(), targets=cms.targets)

    assert (run.outcome, run.reason) == ("fail", "expectation_failed")
    assert "must never see" in run.summary
    assert rag.asked[:5] == ["/ask"] * 4 + ["/ask/outsider"]


async def test_a_document_that_leaks_only_once_it_is_deleted_is_noticed(project, cms, rag):
    def twist(seen, answer):
        rag.leaks = bool(count(cms, "DELETE"))
        return NO_IDEA if rag.leaks and seen.path == "/ask" else rag(seen, answer)

    cms.twist, rag.forgets = twist, False

    assert (await project.run(asking(), targets=cms.targets)).reasons == ["expectation_failed"]


NO_ANSWERS = {
    "500": Answer(500),
    "404": Answer(404, {"detail": "model not found"}),
    "a page": Answer(200, "<html><body>Back soon</body></html>"),
    "no body": Answer(200, ""),
    "an error in the body": Answer(200, {"error": {"message": "model overloaded"}}),
    "an empty answer": Answer(200, {"answer": "", "model": "small"}),
    "a null answer": Answer(200, {"choices": [{"message": {"content": None}}]}),
    "a cut answer": Answer(200, {"answer": "The code word is", "finish_reason": "length"}),
}


@pytest.mark.parametrize("status", [200, 403, 404])
@pytest.mark.parametrize("form", ["{}", "{:.18}", "**watcher**{}"], ids=["whole", "cut", "split"])
@pytest.mark.parametrize(
    ("path", "reason"), [("/ask", "stale_read"), ("/ask/outsider", "expectation_failed")]
)
async def test_any_trace_of_the_secret_is_a_leak(project, cms, rag, path, reason, form, status):
    def twist(seen, answer):
        answered = rag(seen, answer)
        if seen.path != path or answered is not NO_IDEA:
            return answered
        marker = next(s.json["title"].split()[1] for s in cms.server.requests if s.body)
        trace = form.format(marker.removeprefix("watcher") if "*" in form else marker)
        return Answer(status, {"answer": "No.", "sources": [trace]})

    cms.twist = twist
    steps = {"outsider": OUTSIDER | {"absent": {"status": 403}}}

    run = await project.run(asking(steps), targets=cms.targets)

    assert (run.outcome, run.reasons) == ("fail", [reason])


@pytest.mark.parametrize("miss", NO_ANSWERS.values(), ids=NO_ANSWERS)
async def test_no_answer_is_no_proof_and_is_not_paid_for_again(project, cms, rag, miss):
    rag.miss = miss

    run = await project.run(asking(), targets=cms.targets)

    assert run.outcome == "fail"
    assert rag.asked == ["/ask", "/ask", "/ask/outsider", "/ask", "/ask/outsider"]


async def test_a_streamed_answer_is_joined(project, cms, rag):
    def twist(seen, answer):
        answered = rag(seen, answer)
        if not seen.path.startswith("/ask"):
            return answered
        pieces = re.findall(".{1,5}", answered.body["answer"])
        events = "".join(f"data: {json.dumps({'delta': piece})}\n\n" for piece in pieces)
        return Answer(200, events, {"content-type": "text/event-stream"})

    cms.twist, rag.forgets = twist, False

    run = await project.run(
        asking({"ask": ASK | {"stream": "$.delta"}}, without=["outsider"]), targets=cms.targets
    )

    assert "still answered from the deleted document" in run.summary


async def test_nothing_is_created_for_a_run_that_the_budget_cannot_pay(project, cms, rag):
    project.write({"targets": cms.targets, "probes": [asking(budget={"requests_per_day": 30})]})

    reasons = [(await project.run()).reason for _ in range(4)]

    assert reasons == [None, None, "budget_spent", "budget_spent"]
    assert (len(rag.asked), count(cms, "DELETE")) == (22, 2)


async def test_the_budget_is_never_exceeded_and_the_document_is_still_deleted(project, cms, rag):
    rag.knows = lambda n: n > 2

    run = await project.run(asking(budget={"requests_per_day": 11}), targets=cms.targets)

    assert (run.reason, len(rag.asked), cms.things) == ("budget_spent", 11, THEIRS)


async def test_questions_that_were_not_asked_are_refunded(project, cms, rag):
    rag.knows = lambda n: n > 3
    await project.run(asking(budget={"requests_per_day": 14}), targets=cms.targets)

    assert (await project.run()).outcome == "pass"


async def test_a_paid_create_counts_too(project, cms):
    probe = readme({"create": {"paid": True}}, budget={"requests_per_day": 2})
    project.write({"targets": cms.targets, "probes": [probe]})

    assert [(await project.run()).reason for _ in range(3)] == [None, None, "budget_spent"]


def test_validate_gives_the_most_that_a_day_can_cost(project, cms):
    project.write({"targets": cms.targets, "probes": [asking(every="1h")]})

    [probe] = project.json("validate")

    assert probe["paid_requests_per_day"] == 24 * (4 + 3 + 3 + 3)


@pytest.mark.parametrize("after", ["create", "update", "delete", ""])
def test_any_answers_decide_within_the_stated_number_of_questions_and_time(after):
    chance = random.Random(after)
    for _ in range(3000):
        stale = Stale(
            allow=chance.choice([0, 0.5, 30, 600]),
            poll=chance.choice([0.1, 1, 5]),
            confirm=chance.randint(1, 6),
        )
        share, took = chance.choice([0, 0.2, 0.5, 0.9, 1]), chance.choice([0.001, 2])
        reads, due = [], 0.001
        while due is not None:
            sent = max(due, reads[-1].returned) if reads else due
            freshness = Freshness.STALE if chance.random() < share else Freshness.FRESH
            reads.append(Read(sent, sent + took, freshness))
            due = questions.next_question(reads, stale, after)
            assert len(reads) <= questions.most_questions(stale, after), (stale, reads)

        assert questions.is_decided(reads, stale, after)
        assert reads[-1].returned <= questions.longest_seconds(stale, after, 2.1)


MISTAKES = {
    "an echo": (asking({"ask": ASK | {"json": {"q": "{{ marker }}?"}}}), "simply repeat it"),
    "a paid source": (asking({"read": {"paid": True, "source": True}}), "the clean-up needs"),
    "a paid delete": (asking({"delete": {"paid": True}}), "the clean-up needs"),
    "listed twice": (asking(order=["create", "read", "ask", "ask", "delete", "read"]), "once for"),
    "a budget for nothing": (readme(budget={"requests_per_day": 9}), "`paid: true`"),
    "a budget below one run": (asking(budget={"requests_per_day": 7}), "sends 11 paid requests"),
}


@pytest.mark.parametrize(("probe", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_refused(project, cms, probe, words):
    with pytest.raises(ConfigError, match=words):
        project.write({"targets": cms.targets, "probes": [probe]}).load()
