"""Refuses a reader with `delivered` that could count the wrong messages."""

from watcher.base.fields import Found
from watcher.kinds.cycle.script import CycleScript
from watcher.kinds.cycle.steps import WRITES, CycleStep
from watcher.settings.probe import unknown_names

_OTHER_KEYS = {
    "expect": "use `present`, which says which messages count",
    "count": "put it inside `delivered`",
    "stale": "use `within` and `hold` inside `delivered`",
    **dict.fromkeys(("absent", "shows", "source", "capture", "addresses", "from_"), "remove it"),
}


def delivery_mistakes(probe: CycleScript) -> Found:
    for name, step in probe.deliveries.items():
        if name in (*WRITES, "find"):
            yield ("steps", name, "delivered"), f"is for a reader of its own; remove it from {name}"
        else:
            yield from _reader_mistakes(probe, name, step)


def _reader_mistakes(probe: CycleScript, name: str, step: CycleStep) -> Found:
    assert step.delivered
    place, after = ("steps", name), step.delivered.after
    for key in sorted(step.model_fields_set & _OTHER_KEYS.keys()):
        yield (*place, key.rstrip("_")), f"does not go with `delivered`; {_OTHER_KEYS[key]}"
    if name in probe.sequence:
        yield ("order",), f"{name} is read by itself, around {after}; remove it from the order"
    if not step.is_safe:
        yield place, f"{name} is read many times; if it only reads, add `read_only: true`"
    if after not in probe.sequence:
        yield (*place, "delivered", "after"), f"this cycle sends no {after}"
    # It is first read before its write, so it cannot use what that write captures.
    known = probe.given if after == "create" else probe.given | probe.steps["create"].capture.keys()
    yield from unknown_names(place, step.uses, known)
    is_first_write = after == "create" and not any(
        "marker" in setup.needs and not setup.is_safe for setup in probe.setup.values()
    )
    if not (is_first_write or step.present):
        problem = f"a late message about an earlier write would be counted as that of {after}"
        advice = f"say which messages count, as in present: {{json: {{$.action: {after}d}}}}"
        yield place, f"{problem}; {advice}"
