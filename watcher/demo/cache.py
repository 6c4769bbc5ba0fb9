"""A bounded TTL cache that stores a value on its second read, like `proxy_cache_min_uses 2`."""

import math
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

MAX_KEYS = 1000

K = TypeVar("K")
V = TypeVar("V")
V_co = TypeVar("V_co", covariant=True)


@dataclass(frozen=True)
class CacheRead(Generic[V_co]):
    value: V_co
    hit: bool = False
    age: float = 0.0


class Cache(Generic[K, V]):
    def __init__(self, ttl: float, clock: Callable[[], float]) -> None:
        if not 0 <= ttl < math.inf:
            raise ValueError(f"ttl is {ttl}; expected a finite number of seconds, 0 or more")
        self._ttl, self._clock = ttl, clock
        self._entries: OrderedDict[K, tuple[V, float] | None] = OrderedDict()
        """Each value and when it was stored, or None after one read. Least recently read first."""

    def read(self, key: K, load: Callable[[], V]) -> CacheRead[V]:
        """Answer from the cache, else from `load`. A load that raises does not count as a read."""
        now = self._clock()
        if entry := self._entries.get(key):
            value, stored_at = entry
            if now - stored_at < self._ttl:
                self._entries.move_to_end(key)
                return CacheRead(value, hit=True, age=now - stored_at)
            del self._entries[key]

        value = load()
        self._entries[key] = (value, now) if key in self._entries else None
        self._entries.move_to_end(key)
        if len(self._entries) > MAX_KEYS:
            self._entries.popitem(last=False)
        return CacheRead(value)

    def invalidate(self, matches: Callable[[K], bool]) -> None:
        for key in [key for key in self._entries if matches(key)]:
            del self._entries[key]

    def clear(self) -> None:
        self._entries.clear()
