"""Checks that need the whole config: what names a probe, and what two probes must not share."""

import fnmatch
from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from watcher.base.fields import Location, suggest
from watcher.config.loaded import Shared
from watcher.settings.probe import Probe
from watcher.transports.notifications import BadAddress, recipients
from watcher.transports.notifications.settings import Sending


def mistakes_between_probes(
    probes: Mapping[str, Probe], names: Collection[str]
) -> Iterator[tuple[str, Location, str]]:
    """`names` also has those of the probes that are wrong in themselves."""
    listening: dict[str, str] = {}
    for name, probe in probes.items():
        for index, parent in enumerate(probe.depends_on):
            if parent not in names:
                message = f"unknown probe {parent!r}; {suggest(parent, names)}"
                yield name, ("depends_on", index), message
        if probe.ping_path and (other := listening.setdefault(probe.ping_path, name)) != name:
            yield name, ("token",), f"a ping could also be for {other}; give each its own token"
    try:
        TopologicalSorter({n: p.depends_on for n, p in probes.items() if p.depends_on}).prepare()
    except CycleError as error:
        loop = error.args[1]
        message = f"these would mute each other: {' > '.join(loop)}; remove one of the links"
        yield loop[0], ("depends_on",), message


def mistakes_in_shared(
    shared: Shared, names: Collection[str] | None
) -> Iterator[tuple[Location, str]]:
    """`names` is None when a file could not be read, and some may be missing."""
    urls: list[tuple[Location, str, Sending]] = [
        (("notify", i), entry.url, entry) for i, entry in enumerate(shared.notify)
    ]
    for index, review in enumerate(shared.review):
        where = ("review", index, "notify")
        urls += [((*where, i), url, review) for i, url in enumerate(review.notify)]
    for place, url, entry in urls:
        try:
            recipients(url, entry)
        except BadAddress as error:
            yield place, str(error)
    for key in ("maintenance", "promises"):
        for index, entry in enumerate(getattr(shared, key)):
            for pattern in entry.probes:
                if names and pattern not in names and not fnmatch.filter(names, pattern):
                    message = f"no probe matches {pattern!r}; {suggest(pattern, names)}"
                    yield (key, index, "probes"), message


def unknown_locations(probe: Probe, known: Collection[str]) -> Iterator[tuple[Location, str]]:
    for place, step in probe.all_steps():
        for name in step.locations:
            if name not in known:
                advice = suggest(name, known) if known else "add it under `locations`"
                yield (*place, "from"), f"there is no location {name!r}; {advice}"
