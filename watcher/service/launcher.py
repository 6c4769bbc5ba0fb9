"""What the single process and the fleet each provide: a way to start a probe's runs."""

from collections.abc import Collection
from typing import Protocol

from watcher.config.loaded import Config
from watcher.service.tasks import Tasks
from watcher.settings.probe import Probe


class Launcher(Protocol):
    """Turns slots, triggers and looks into runs, of which a probe has one at a time."""

    @property
    def busy(self) -> Collection[str]:
        """The probes that are known to be running."""

    async def start(self, tasks: Tasks) -> None:
        """Begin any background work in `tasks`, which are cancelled after `finish`."""

    def slot(self, config: Config, probe: Probe, slot: float, *, on_time: bool) -> None:
        """Run a slot or count it as missed, as `slots.decide` says.

        `on_time` is false for a first or catch-up run, which may stand for the next slot too.
        """

    def trigger(self, config: Config, name: str, run_id: str) -> None:
        """Start a run that someone asked for. The request stays while the probe is busy."""

    async def look(self, config: Config, probe: Probe) -> float | None:
        """Judge a probe's pings. Returns the seconds after which to look again in any case."""

    async def finish(self) -> None:
        """Wait until what it has begun is stored."""
