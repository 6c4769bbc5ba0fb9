"""The checks of a cycle whose create asks an agent, which may edit an object and not make one."""

from watcher.base.fields import Found
from watcher.kinds.cycle.objects.layout import ObjectLayout
from watcher.kinds.cycle.repeats import counting_mistakes
from watcher.kinds.cycle.script import CycleScript


def agent_mistakes(probe: CycleScript, layout: ObjectLayout, *, keeps_objects: bool) -> Found:
    for name, step in probe.steps.items():
        if name != "create" and step.agent is not None:
            yield ("steps", name, "agent"), f"only create can ask an agent; remove it from {name}"
    if not layout.is_by_agent:
        return
    create = probe.steps["create"]
    problems = list(counting_mistakes(probe, layout, "an agent"))
    if not layout.is_in_own_parent and not (layout.complete_list and layout.ids):
        danger = (
            "an agent may edit someone's object instead of making one, and the watcher would then "
            "delete that object. Have `setup` make a parent, and put its id in the path of `find`. "
            "Or delete by id, and read every object before create, with a reader like "
            "list: {url: /notes, paginate: {next: $.next}}"
        )
        problems.append((("steps", "create"), danger))
    if keeps_objects:
        problems.append((("revisit", "kept"), "cannot be used with an agent; remove it"))
    why = (
        ". This create counts as an agent's, because it goes to another target than delete and "
        "captures no id. If it always makes a new object, add `agent: false` to it"
    )
    for place, problem in problems:
        yield place, problem if create.agent else problem + why
