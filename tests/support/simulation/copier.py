"""A lying server that also makes copies, and histories of cycles that repeat their create."""

from tests.support.servers import Answer
from tests.support.simulation.configs import random_cycle
from tests.support.simulation.history import History
from tests.support.simulation.liar import Liar

_TO_A_REPEAT = ["replay", "409", "copy", "copy and replay", "copy and 409"]


def cycle_that_counts(chance):
    """Two in three repeat their create. The others have a list, and so count by default."""
    probe = random_cycle(chance)
    steps = probe["steps"]
    things = steps["create"]["url"]
    if chance.random() < 1 / 3:
        steps["list"], counter = {"url": things}, "list"
    else:
        steps["create"]["repeat"], counter = chance.choice([2, 2, 3]), "find"
        steps["find"] = {"url": things + "?title={{ marker }}&find=1", "capture": {"id": "$[*].id"}}
    if order := probe.get("order"):
        probe["order"] = ["create", counter, *order[1:], counter]
    return probe


class Copier(Liar):
    def __init__(self, chance, **traits):
        super().__init__(chance, **traits)
        self.to_a_repeat = chance.choice(_TO_A_REPEAT)
        self.copies_unasked = chance.random() < 0.5
        """After a create that is not repeated, someone else copies the object at once."""
        self.search_lag = chance.choice([0, 0, 0, 2, 4])
        """For so many lists of a run, the copies are left out."""
        self.repeat, self.first_replies, self.copied, self.hidden = 1, {}, set(), {}
        self.was_read = set()
        """The markers whose own object a read has shown."""
        self.upserts, self.wrong_ids, self.hides_strangers = False, None, None

    def heal(self):
        super().heal()
        self.to_a_repeat, self.copies_unasked = "replay", False

    def begin(self, requests=None):
        if self.is_dead:  # what a killed watcher had just read may not have been stored
            self.was_read = self.was_read_earlier
        super().begin(requests)
        self.hidden, self.was_read_earlier = {}, set(self.was_read)

    def _create(self, kind, inside, fields, here):
        marker = fields["title"].split()[1]
        if kind != "things" or marker not in self.first_replies:
            answer = super()._create(kind, inside, fields, here)
            self.first_replies |= {marker: answer} if kind == "things" else {}
            if kind == "things" and self.repeat == 1 and self.copies_unasked and self.is_heard:
                self.add(kind, inside, fields).id += 1000 * len(self.log)
                self.copied.add(marker)
            return answer
        if "copy" in self.to_a_repeat:
            answer = super()._create(kind, inside, fields, here)
            self.hidden[self.things[-1]] = self.search_lag
            self.copied.add(marker)
        if self.to_a_repeat == "copy":
            return answer
        return Answer(409) if "409" in self.to_a_repeat else self.first_replies[marker]

    def _answer(self, seen):
        answer = super()._answer(seen)
        if seen.method == "GET" and self.is_heard and "/things" in seen.path:
            self.was_read |= {t.marker for t in self._originals() if t.marker in str(answer.body)}
        if seen.method != "GET" or not seen.path.endswith("/things") or answer.status != 200:
            return answer
        lagging = {thing.id for thing, reads in self.hidden.items() if reads > 0}
        self.hidden = {thing: reads - 1 for thing, reads in self.hidden.items()}
        for thing in (thing for thing in self.ours() if thing.id in lagging):
            thing.seemed_deleted = True  # no client can know of it until a later search
        return Answer(200, [row for row in answer.body if row["id"] not in lagging])

    def _originals(self):
        """A parent has the marker too, but tells nothing about which thing is ours."""
        return [thing for thing in self.ours() if thing.kind == "things"]

    def _check_is_ours(self, thing, seen):
        marker = thing.fields["title"].removeprefix("canary ")
        is_orphan = marker in self.copied and marker not in {
            ours.marker for ours in self._originals()
        }
        if is_orphan and not thing.marker and marker not in self.was_read:
            self.excused["an exact copy of an object that was removed before any read"] += 1
        else:
            super()._check_is_ours(thing, seen)


class HistoryWithCopies(History):
    cycle, server = staticmethod(cycle_that_counts), Copier

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.liar.repeat = self.most_sent = self.probe["steps"]["create"].get("repeat", 1)

    def may_copy(self):
        """Until the next run, an exact copy cannot be told from one that a repeat made."""
        return self.most_sent == 1

    async def run(self):
        liar = self.liar
        before, was_undisturbed = set(liar.copied), not self.was_disturbed
        run = await super().run()
        is_honest = not (liar.update_moves or self.was_disturbed)
        if "duplicated" in run.reasons and is_honest:
            assert liar.copied, f"there was no copy\n{self.story()}"
        could_see = self.most_sent > 1 and not liar.search_lag and was_undisturbed
        if liar.copied - before and could_see:
            assert run.outcome == "fail", f"a copy went unnoticed\n{self.story()}"
        return run
