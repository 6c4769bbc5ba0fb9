"""Checks that need the whole config: what names a probe, and what two probes must not share."""

from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter

from watcher.clients.notifying import is_usable
from watcher.config.model import Shared
from watcher.core.probes import Probe
from watcher.core.settings import Location, suggest


def between_probes(
    probes: Mapping[str, Probe], names: Collection[str]
) -> Iterator[tuple[str, Location, str]]:
    """`names` also has those of the probes that are wrong in themselves."""
    listening: dict[str, str] = {}
    for name, probe in probes.items():
        for index, parent in enumerate(probe.depends_on):
            if parent not in names:
                yield (
                    name,
                    ("depends_on", index),
                    f"unknown probe {parent!r}; {suggest(parent, names)}",
                )
        if probe.ping_path and (other := listening.setdefault(probe.ping_path, name)) != name:
            yield name, ("token",), f"a ping could also be for {other}; give each its own token"
    try:
        TopologicalSorter({n: p.depends_on for n, p in probes.items() if p.depends_on}).prepare()
    except CycleError as error:
        loop = error.args[1]
        message = f"these would mute each other: {' > '.join(loop)}; remove one of the links"
        yield loop[0], ("depends_on",), message


def in_shared(shared: Shared, names: Collection[str] | None) -> Iterator[tuple[Location, str]]:
    """`names` is None when a file could not be read, and some may be missing."""
    for index, destination in enumerate(shared.notify):
        if not is_usable(destination.url):
            advice = "write an Apprise URL, such as slack://…, mailtos://… or jsons://host/path"
            yield ("notify", index), f"names no service that can be notified; {advice}"
    for index, window in enumerate(shared.maintenance):
        for pattern in window.probes:
            if names and not any(fnmatchcase(name, pattern) for name in names):
                message = f"no probe matches {pattern!r}; {suggest(pattern, names)}"
                yield ("maintenance", index, "probes"), message
