"""The many ways to write a cycle for the lying server, and the ways in which people edit one."""

import json

PARENTS = ("org", "folder")


def place_of(depth):
    """Return the path inside the first `depth` parents."""
    return "".join(f"/{name}s/{{{{ {name} }}}}" for name in PARENTS[:depth])


def create_in(url, capture):
    body = {"title": "canary {{ marker }}"}
    return {"method": "POST", "url": url, "json": body, "capture": {capture: "$.id"}}


def random_cycle(chance):
    depth = chance.choice([0, 0, 0, 1, 2])
    things = f"{place_of(chance.choice([0, depth]))}/things"
    one = f"{things}/{{{{ id }}}}"
    steps = {"create": create_in(things, "id")}
    if chance.random() < 0.3:
        steps["create"]["expect"] = {"status": 201}
    steps["delete"] = chance.choice(
        [
            *[{"method": "DELETE", "url": one}] * 4,
            {"method": "DELETE", "url": things + "?title={{ marker }}"},
            {"method": "DELETE", "url": things + "?id={{ id }}"},
            {"method": "POST", "url": f"{one}/delete"},
        ]
    )
    readers = {
        "read": {"url": one},
        "list": {"url": things},
        "search": {"url": things + "?title={{ marker }}"},
        "row": {"url": f"/primary{one}", "source": True},
        "page": {"url": f"/pages{one}"},
    }
    chosen = chance.sample(sorted(readers), chance.randint(1, 3))
    steps |= {name: step for name, step in readers.items() if name in chosen}
    if chance.random() < 0.7:
        steps["find"] = {"url": things + "?title={{ marker }}&find=1", "capture": {"id": "$[*].id"}}
    if chance.random() < 0.35:
        steps["update"] = {"method": "PATCH", "url": one, "json": {"body": "{{ revision }}"}}

    stale = {"watch": "1s", "poll": "1h"}  # no polls, whose number would depend on the machine
    probe = {"name": "p", "kind": "cycle", "target": "t", "steps": steps, "stale": stale}
    if chance.random() < 0.5:
        reads = [name for name in readers if name in steps]
        probe["order"] = ["create", *reads, *steps.keys() & {"update"}, "delete", *reads]
    if chance.random() < 0.15 and {"read", "row"} & steps.keys():
        probe["revisit"] = {"kept": ["1h", "2d"]}
    teardown = {}
    if steps["delete"]["url"] == one and "page" not in steps and chance.random() < 0.2:
        steps["delete"] = {"method": "DELETE", "url": f"{one}?trash=1"}
        for name in steps.keys() & {"read", "row"}:
            steps[name] |= {"absent": {"json": {"$.status": "trash"}}}
        teardown["purge"] = {"method": "DELETE", "url": one}
    for level in reversed(range(depth)):
        teardown |= _teardown_of(level, chance)
    setup = {
        name: create_in(f"{place_of(n)}/{name}s", name) for n, name in enumerate(PARENTS[:depth])
    }
    return probe | {"setup": setup, "teardown": teardown}


def _teardown_of(level, chance):
    name, address = PARENTS[level], place_of(level + 1)
    find = {
        "url": f"{place_of(level)}/{name}s?title={{{{ marker }}}}",
        "capture": {name: "$[*].id"},
    }
    return chance.choice(
        [
            {f"find_{name}": find, name: {"method": "DELETE", "url": address}},
            {f"find_{name}": find, name: {"method": "POST", "url": f"{address}/delete"}},
            {name: {"method": "DELETE", "url": address}},
        ]
    )


def _replacing(*pairs):
    def edit(probe):
        text = json.dumps(probe)
        for old, new in pairs:
            text = text.replace(old, new)
        return json.loads(text)

    return edit


def _without_parents(probe):
    flat = _replacing((place_of(2), ""), (place_of(1), ""))(probe)
    return flat | {"setup": {}, "teardown": {}}


def _with_mistyped_readers(probe):
    steps = {
        name: step | {"url": f"/nowhere{step['url']}"} if "method" not in step else step
        for name, step in probe["steps"].items()
    }
    return probe | {"steps": steps}


EDITS = {
    "teardown steps are renamed": lambda probe: (
        probe | {"teardown": {f"new_{name}": step for name, step in probe["teardown"].items()}}
    ),
    "teardown is removed": _without_parents,
    "readers are renamed": _replacing(('"row"', '"primary"'), ('"search"', '"query"')),
    "the capture is renamed": _replacing(("{{ id }}", "{{ key }}"), ('"id": "$', '"key": "$')),
    "a parent's capture is renamed": _replacing(
        ("{{ org }}", "{{ team }}"), ('"org": "$', '"team": "$')
    ),
    "readers are mistyped": _with_mistyped_readers,
    "find is removed": lambda probe: (
        probe | {"steps": {name: step for name, step in probe["steps"].items() if name != "find"}}
    ),
    "the probe is renamed": lambda probe: probe | {"name": "q"},
    "revisits are switched off": lambda probe: probe | {"revisit": False},
}
