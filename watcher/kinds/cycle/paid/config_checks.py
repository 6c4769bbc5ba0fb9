"""Refuses paid steps that the watcher would have to repeat, or that could prove nothing."""

from watcher.base.fields import Found
from watcher.base.templates import names_in
from watcher.kinds.cycle.script import CycleScript
from watcher.kinds.cycle.steps import WRITES, CycleStep


def paid_mistakes(probe: CycleScript, *, keeps_objects: bool) -> Found:
    for name, step in probe.steps.items():
        if step.paid and (problem := _problem(name, step, keeps_objects=keeps_objects)):
            yield ("steps", name, "paid"), problem
    for phase in probe.phases:
        paid = [name for name in phase.readers if probe.steps[name].paid]
        if paid and (not phase.write or len(paid) > len(set(paid))):
            problem = "the watcher decides how often to ask a paid reader"
            yield ("order",), f"{problem}; list it only after a write, and once for each"


def _problem(name: str, step: CycleStep, *, keeps_objects: bool) -> str | None:
    if name == "create":
        return "cannot be used with `revisit.kept`; remove one" if keeps_objects else None
    if name in WRITES or name == "find" or step.source:
        return f"the clean-up needs {name}, and must not depend on a budget; remove it"
    if step.is_spread or step.paginate or step.delivered or step.shows == "access":
        others = "`addresses`, `from`, `paginate`, `delivered` or `shows: access`"
        return f"is for a reader that asks one question, and so has no {others}"
    in_the_question = step.content_names.difference(names_in(step.path))
    if in_the_question & {"marker", "revision"} and not step.present:
        return (
            f"{name} sends the word that it looks for, so a model could simply repeat it. Put "
            "{{ topic }} in the document too, and ask about that"
        )
    return None
