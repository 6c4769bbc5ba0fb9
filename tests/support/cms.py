"""A scripted store of objects, for cycles to be run against."""

import itertools
import re
import threading

from tests.support.servers import Answer

STEPS = {
    "create": {
        "method": "POST",
        "url": "/things",
        "json": {"title": "canary {{ marker }}"},
        "capture": {"id": "$.id"},
    },
    "read": {"url": "/things/{{ id }}"},
    "list": {"url": "/things"},
    "delete": {"method": "DELETE", "url": "/things/{{ id }}"},
}
FIND = {"url": "/things?find={{ marker }}", "capture": {"id": "$[*].id"}}
ORDER = ["create", "read", "update", "read", "delete", "list", "read"]
UPDATE = {"method": "PATCH", "url": "/things/{{ id }}", "json": {"body": "{{ revision }}"}}
BY_MARKER = {
    "create": {"method": "PUT", "url": "/things/{{ marker }}", "capture": {}},
    "read": {"url": "/things/{{ marker }}"},
    "update": UPDATE | {"url": "/things/{{ marker }}"},
    "delete": STEPS["delete"] | {"url": "/things/{{ marker }}"},
}
THEIRS = {"1": {"id": 1, "title": "theirs"}, "2": {"id": 2, "title": "also theirs"}}


def cycle(steps=None, **settings):
    """A cycle on the target `cms`. `steps` adds to or changes the usual ones, key by key."""
    merged = {
        name: STEPS.get(name, {}) | (steps or {}).get(name, {}) for name in STEPS | (steps or {})
    }
    stale = {"poll": "20ms", "watch": "10s", "confirm": 2}
    return {
        "name": "p",
        "kind": "cycle",
        "target": "cms",
        "steps": merged,
        "stale": stale,
    } | settings


class Cms:
    """`twist(seen, answer)` may stand between a request and `answer()`, which carries it out."""

    def __init__(self):
        self.things = dict(THEIRS)
        self.ids = itertools.count(3)
        self.twist = lambda seen, answer: answer()
        self._lock = threading.Lock()

    def __call__(self, seen):
        return self.twist(seen, lambda: self._answer(seen))

    def _answer(self, seen):
        with self._lock:
            key = seen.path.removeprefix("/things").removeprefix("/")
            if seen.method == "POST":
                thing = {"id": next(self.ids)} | seen.json
                self.things[str(thing["id"])] = thing
                return Answer(201, thing, {"location": f"/things/{thing['id']}"})
            if seen.method == "PUT":
                self.things[key] = {"id": key} | seen.json
                return Answer(201, self.things[key])
            if not key:
                return Answer(200, list(self.things.values()))
            if key not in self.things:
                return Answer(404, {"error": "no such thing"})
            if seen.method == "DELETE":
                del self.things[key]
                return Answer(200, {"deleted": True})
            if seen.method == "PATCH":
                self.things[key] = self.things[key] | seen.json
            return Answer(200, self.things[key])


def readme(steps=None, *, without=(), **settings):
    """The README's cycle: no list, and a `find`. Its watch is short."""
    quick = {"stale": {"poll": "20ms", "watch": "300ms", "confirm": 2}}
    probe = cycle({"find": FIND} | (steps or {}), **quick | settings)
    unlisted = {"list"} - (steps or {}).keys()
    kept = {k: v for k, v in probe["steps"].items() if k not in (*unlisted, *without)}
    return probe | {"steps": kept}


class Cache:
    """A twist that keeps each 200 to a GET under `path`, for ever."""

    def __init__(self, path, *, by_query=True, headers=False):
        self.kept, self._path, self._by_query, self._headers = {}, path, by_query, headers

    def __call__(self, seen, answer):
        if seen.method != "GET" or not re.fullmatch(self._path, seen.path):
            return answer()
        key = seen.target if self._by_query else seen.path
        hit, reply = key in self.kept, self.kept.get(key) or answer()
        self.kept |= {key: reply} if reply.status == 200 else {}
        said = {"x-cache": "HIT" if hit else "MISS"} if self._headers else {}
        return Answer(reply.status, reply.body, said)
