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


@dataclass(frozen=True)
class _Entry(Generic[V]):
    value: V
    stored_at: float


class Cache(Generic[K, V]):
    def __init__(self, ttl: float, clock: Callable[[], float]) -> None:
        if not 0 <= ttl < math.inf:
            raise ValueError(f"ttl is {ttl}; expected a finite number of seconds, 0 or more")
        self._ttl = ttl
        self._clock = clock
        # None marks a key that was read once. The least recently read key comes first.
        self._entries: OrderedDict[K, _Entry[V] | None] = OrderedDict()

    def read(self, key: K, load: Callable[[], V]) -> CacheRead[V]:
        """Answer from the cache, else from `load`. A load that raises does not count as a read."""
        now = self._clock()
        entry = self._entries.get(key)
        if entry is not None:
            age = now - entry.stored_at
            if age < self._ttl:
                self._entries.move_to_end(key)
                return CacheRead(entry.value, hit=True, age=age)
            del self._entries[key]

        value = load()
        self._entries[key] = _Entry(value, now) if key in self._entries else None
        self._entries.move_to_end(key)
        if len(self._entries) > MAX_KEYS:
            self._entries.popitem(last=False)
        return CacheRead(value)

    def invalidate(self, matches: Callable[[K], bool]) -> None:
        for key in [key for key in self._entries if matches(key)]:
            del self._entries[key]

    def clear(self) -> None:
        self._entries.clear()
