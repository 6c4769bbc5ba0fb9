"""A twist for the scripted store: an API with idempotency keys, which can get them wrong."""

import threading
import time

from tests.support.cms import THEIRS, readme
from tests.support.servers import Answer

KEYED = {"headers": {"Idempotency-Key": "{{ uuid }}"}, "repeat": 2}


def retried(create=None, steps=None, **settings):
    return readme({"create": KEYED | (create or {})} | (steps or {}), **settings)


class Orders:
    """With `gap`, it looks for the key, waits that long, and only then inserts: a race."""

    def __init__(self, cms, *, gap=None, replay=None):
        self.cms, self.gap, self.replay = cms, gap, replay
        self.replies, self.hidden = {}, set()
        """`hidden` has the ids that the search does not show yet."""
        self._lock = threading.Lock()
        cms.twist = self

    def __call__(self, seen, answer):
        if seen.method == "GET" and seen.path == "/things":
            return Answer(200, [row for row in answer().body if row["id"] not in self.hidden])
        if seen.method != "POST":
            return answer()
        key = seen.headers["idempotency-key"]
        if self.gap is None:
            with self._lock:
                return self._once(key, answer, is_known=key in self.replies)
        is_known = key in self.replies
        time.sleep(self.gap)
        return self._once(key, answer, is_known=is_known)

    def _once(self, key, answer, *, is_known):
        if is_known:
            return self.replay or self.replies[key]
        made = self.replies[key] = answer()
        return made

    @property
    def left(self):
        return [key for key in self.cms.things if key not in THEIRS]
