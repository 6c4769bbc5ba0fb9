"""Makes one more object after a run, to be kept on the target and read again as it ages.

It is not the run's own object, so every run still tests a delete.
"""

from watcher.base.redaction import has_mark
from watcher.kinds.context import Context
from watcher.kinds.cycle.objects import messages, record
from watcher.kinds.cycle.objects.creating import Creator
from watcher.kinds.cycle.objects.reads import Reads
from watcher.kinds.cycle.objects.recipes import Recipe
from watcher.kinds.cycle.objects.sweep import own_session
from watcher.kinds.cycle.replies import Reading
from watcher.kinds.cycle.revisits.compare import sent_by, written_fields
from watcher.kinds.cycle.revisits.outcomes import reader_for_kept
from watcher.kinds.cycle.settings import CycleProbe
from watcher.model.debt import MAIN, FirstRead, Revisit

KEPT = "kept."
"""What the names of these visits begin with."""


async def keep_one(
    probe: CycleProbe, recipe: Recipe, first_check: Revisit, context: Context
) -> str | None:
    """Return why no object could be kept, or None if one was."""
    creator = Creator(probe, own_session(probe, context.targets), recipe, context, KEPT)
    problem: str | None = "the watcher was stopped"
    try:
        problem = await _make_and_read(creator)
    finally:
        if problem is None:
            await creator.keep(first_check)
        else:
            await creator.clean_up()
    return problem


async def _make_and_read(creator: Creator) -> str | None:
    reads, context = creator.reads, creator.reads.context
    if not (await creator.set_up() and await creator.create()):
        visit = context.visits[-1]
        return f"{visit.step.removeprefix(KEPT)} gave {messages.describe(visit)}"
    stale, began = reads.probe.stale, context.clock.elapsed()
    while True:
        situation = reads.situation(MAIN)
        has_id = situation.layout.ids <= situation.values.keys()
        reader = reader_for_kept(situation, None) if has_id else None
        if not has_id:
            reader = next((r for r in situation.readers if r.step.capture), None)
        if reader is None:
            return "no reader asks the system that is written to for the one object"
        reading = await reads.ask(MAIN, reader)
        if has_id and reading.shows and not reading.cached:
            break
        wait = 0.0 if reading.shows and not has_id else stale.poll
        if context.clock.elapsed() + wait - began >= stale.watch_seconds:
            return f"the new object was never shown: {messages.gave(reading)}"
        await context.pause(wait)

    stored = creator.ledger.without_secrets(creator.ledger.debt)
    if not situation.layout.ids <= stored.values.keys():
        return "its id is a secret, and secrets are never stored"
    creator.ledger.note(record.FirstReadTaken(first_read_of(reads, reading)))
    return None


def first_read_of(reads: Reads, reading: Reading) -> FirstRead:
    """Return what a reading shows of the values that `create` sent, without any secret."""
    create, values = reads.probe.steps["create"], reads.values()
    sent = sent_by(create, values) if create.content_names <= values.keys() else []
    fields = written_fields(reading.visit.replies, sent, reads.ledger.debt.marker)
    redacted = reads.context.redactor.data(fields)
    return FirstRead(reading.name, {k: v for k, v in redacted.items() if not has_mark({k: v})})
