"""A worker's options. The daemon imports them even without the `fleet` extra."""

from dataclasses import dataclass

from watcher.config.loaded import Config
from watcher.model.debt import Debt


@dataclass(frozen=True)
class WorkerOptions:
    """What `--name`, `--queue` and `--concurrency` say."""

    name: str
    queues: tuple[str, ...]
    concurrency: int

    def sweeps(self, config: Config, debt: Debt) -> bool:
        """Whether this worker may sweep a debt: only those of its queue are known to reach it."""
        probe = config.probes.get(debt.probe)
        return (probe.queue if probe else debt.queue) in self.queues
