"""For commands that run probes while someone waits: a bar, and a stop that cleans up first."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from watcher.cli.output import remark
from watcher.runner import Runner
from watcher.service.serve import on_stop_signal


@contextmanager
def under_way(
    runner: Runner, doing: str, total: int, console: Console, *, quiet: bool = False
) -> Iterator[Callable[[], None]]:
    """Gives what to call each time that one of the `total` is done."""

    def stop() -> None:
        remark("Stopping: finishing clean-up first.")
        runner.interrupt()

    on_stop_signal(stop)
    columns = (TextColumn(doing), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    hidden = quiet or not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        yield partial(progress.advance, progress.add_task("", total=total))
