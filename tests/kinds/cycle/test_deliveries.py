"""A reader with `delivered` counts the messages that one write causes, here in a mail catcher."""

import pytest

from tests.support.cms import THEIRS, UPDATE, readme
from tests.support.debts import writes
from tests.support.proving import Bench, catchers
from tests.support.servers import Answer
from watcher.config.problems import ConfigError

QUICK = {"within": "200ms", "hold": "100ms"}
MAIL = {"url": "/mail", "delivered": QUICK}
SUBJECTS = {"POST": "Welcome", "PATCH": "Changed", "DELETE": "Goodbye"}


class Catcher:
    """Each write sends `sends[method]` mails. `late` holds them back for so many reads."""

    def __init__(self, cms):
        self.sends, self.late, self.reply = {"POST": 1}, [], None
        self.mails, self.queue = [{"ID": "a", "Subject": "Someone else's"}], []
        cms.twist = self

    def __call__(self, seen, answer):
        if seen.path == "/mail":
            self.queue = [(wait - 1, mail) for wait, mail in self.queue]
            self.mails += [mail for wait, mail in self.queue if wait == -1]
            return self.reply or Answer(200, {"tags": [], "messages": self.mails})
        answered = answer()
        self.title = answered.body["title"] if seen.method == "POST" else getattr(self, "title", "")
        for _ in range(self.sends.get(seen.method, 0)):
            mail = {"Subject": SUBJECTS[seen.method], "Snippet": f"About {self.title}"}
            self.queue.append((self.late.pop(0) if self.late else 0, mail))
        return answered


@pytest.fixture
def catcher(cms):
    return Catcher(cms)


def mailing(delivered=None, steps=None, **reader):
    return readme(
        {"mail": MAIL | {"delivered": QUICK | (delivered or {})} | reader} | (steps or {})
    )


async def test_one_mail_passes_and_the_self_test_proves_it(project, cms, catcher):
    bench = Bench(project).set({"targets": cms.targets}, **mailing())

    test = await bench.proven()

    assert "mail got 1 message within" in bench.last.summary
    assert catchers(test)["mail: the message after create never arrives"]
    assert catchers(test)["mail: the message after create arrives twice"]
    assert {window.reader for window in bench.last.windows} == {"read"}


@pytest.mark.parametrize(
    ("sent", "wanted", "reasons"),
    [
        (0, 1, ["not_delivered"]),
        (2, 1, ["duplicated"]),
        (1, 2, ["not_delivered"]),
        (2, 2, []),
        (3, 2, ["duplicated"]),
    ],
)
async def test_it_wants_exactly_so_many(project, cms, catcher, sent, wanted, reasons):
    catcher.sends = {"POST": sent}
    bench = Bench(project).set({"targets": cms.targets}, **mailing({"count": wanted}))

    run = await bench.run()

    assert (run.reasons, cms.things, bench.replay()["changed"]) == (reasons, THEIRS, False)


async def test_a_late_second_mail_is_seen_while_it_holds(project, cms, catcher):
    catcher.sends, catcher.late = {"POST": 2}, [3, 9]
    catcher.mails *= 200  # so that the polls are kept without their bodies

    run = await project.run(mailing({"within": "1m", "hold": "1m"}), targets=cms.targets)

    assert run.reasons == ["duplicated"]


@pytest.mark.parametrize(
    ("sends", "reasons"), [(1, []), (0, ["not_delivered"]), (2, ["duplicated"])]
)
@pytest.mark.parametrize(("after", "method"), [("update", "PATCH"), ("delete", "DELETE")])
async def test_each_write_has_its_own_messages(
    project, cms, catcher, after, method, sends, reasons
):
    catcher.sends = dict.fromkeys(SUBJECTS, 1) | {method: sends}
    present = {"json": {"$.Subject": SUBJECTS[method]}}

    probe = mailing({"after": after}, {"update": UPDATE}, present=present)

    assert (await project.run(probe, targets=cms.targets)).reasons == reasons


async def test_a_message_from_before_the_write_does_not_count(project, cms, catcher):
    probe = mailing({"after": "delete"}, present={"text": {"contains": "About"}})

    assert (await project.run(probe, targets=cms.targets)).reasons == ["not_delivered"]


async def test_a_message_that_does_not_fit_is_quoted(project, cms, catcher):
    run = await project.run(mailing(present={"json": {"$.Subject": "Hello"}}), targets=cms.targets)

    assert run.reasons == ["not_delivered"]
    assert "Welcome" in run.summary


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Answer(404), "unexpected_status"),
        (Answer(503), "server_error"),
        (Answer(200, "<html>Mail</html>"), "expectation_failed"),
        (Answer(200, [], {"x-cache": "HIT"}), "expectation_failed"),
    ],
    ids=["404", "503", "a page", "a cache"],
)
@pytest.mark.parametrize("since", ["the start", "create"])
async def test_a_catcher_that_cannot_be_read_blames_no_sender(
    project, cms, catcher, reply, reason, since
):
    def twist(seen, answer):
        catcher.reply = reply if since == "the start" or writes(cms) else None
        return catcher(seen, answer)

    cms.twist = twist

    run = await project.run(mailing(), targets=cms.targets)

    assert (run.reasons, run.complete, cms.things) == ([reason], False, THEIRS)


async def test_caches_are_warmed_again_after_the_wait(project, cms, catcher):
    await project.run(mailing(), targets=cms.targets)

    before_delete = cms.server.lines[: cms.server.lines.index("DELETE /things/3")]
    assert before_delete[-1].startswith("GET /things/3")


async def test_replay_declines_a_run_that_did_not_hold_as_long_as_today(project, cms, catcher):
    bench = Bench(project).set({"targets": cms.targets}, **mailing())
    await bench.run()

    bench.set(**mailing({"hold": "1m"}))

    assert "as long as today's `delivered`" in bench.replay()["summary"]


MISTAKES = {
    "no inbox": (readme({"hook": {"delivered": {}}}), "`target` that has `inbox`"),
    "another write without present": (mailing({"after": "delete"}), "which messages count"),
    "no such write": (mailing({"after": "update"}), "sends no update"),
    "expect": (mailing(expect={"status": 200}), "use `present`"),
    "an id that is not known yet": (mailing(url="/mail/{{ id }}"), "no value at this point"),
    "in the order": (
        mailing() | {"order": ["create", "mail", "delete"]},
        "remove it from the order",
    ),
    "on a write": (readme({"create": {"delivered": {}}}), "a reader of its own"),
}


@pytest.mark.parametrize(("probe", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_refused(project, cms, probe, words):
    with pytest.raises(ConfigError, match=words):
        project.write({"targets": cms.targets, "probes": [probe]}).load()
