"""Printing for people and as JSON. Text from a target is never markup or a terminal control."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from watcher.base.text import printable
from watcher.model.reasons import Outcome
from watcher.model.run import Run

_STYLES = {Outcome.PASS: "green", Outcome.DEGRADED: "yellow", Outcome.FAIL: "bold red"}

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

Cell = str | Text


def say(*parts: Cell) -> None:
    console.print(Text.assemble(*(p if isinstance(p, Text) else printable(p) for p in parts)))


def styled(text: str, style: str) -> Text:
    return Text(printable(text), style)


def emit(record: object) -> None:
    print(json.dumps(record), flush=True)


def remark(text: str) -> None:
    """Prints to stderr, so that people can read it beside output that may be JSON."""
    print(printable(text), file=sys.stderr)


def write_file(path: Path, content: bytes) -> None:
    """Writes what a target showed: a new file or folder is for its owner alone."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with open(path, "wb", opener=partial(os.open, mode=0o600)) as stream:
        stream.write(content)


def table(heads: Sequence[str], rows: Iterable[Sequence[Cell]], indent: str = "") -> None:
    """Prints aligned columns, never cut or wrapped, so that ids can be copied and grepped."""
    lines = [[c if isinstance(c, Text) else styled(c, "") for c in row] for row in rows]
    lines = [[styled(head, "dim") for head in heads], *lines] if heads else lines
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*lines, strict=True)]
    text = Text()
    for line in lines:
        row = Text(indent)
        for cell, width in zip(line, widths, strict=True):
            row.append(cell).append(" " * (width + 2 - cell_len(cell.plain)))
        row.rstrip()
        text.append(row).append("\n")
    console.print(text, end="")


def styled_outcome(outcome: Outcome, width: int = 0) -> Text:
    return Text(outcome.upper().ljust(width), _STYLES[outcome])


def say_verdict(run: Run, *, with_id: bool = True) -> None:
    reason = styled(f"{run.reason} ({run.layer}): ", "bold") if run.reason else ""
    identity = styled(f"  {run.id}", "dim") if with_id else ""
    say(styled_outcome(run.outcome, 4), " ", run.probe, "  ", reason, run.summary, identity)
