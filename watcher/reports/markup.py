"""What the pages and the review share: templates that escape everything, and one look."""

import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from watcher.base.text import clip, counted, printable, storable
from watcher.base.time import clock_time, spoken, timestamp
from watcher.reports import formatting

THEME = Path(__file__).with_name("theme.css")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@cache
def environment(folder: Path) -> Environment:
    templates = Environment(
        loader=FileSystemLoader(folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "spoken": spoken,
        "span": formatting.span,
        "at_most": formatting.at_most,
        "unseen": formatting.unseen,
        "objective": formatting.objective,
        "counted": counted,
        "timestamp": timestamp,
        "utc": _utc,
        "clip": clip,
        "grouped": "{:,}".format,
    }
    return templates


def legible(document: str) -> str:
    """Spells out what a terminal would obey, or would turn the rest of a line around.

    A target's JSON may also hold half a surrogate pair.
    """
    return storable(_CONTROLS.sub(lambda found: printable(found[0]), document))


def _utc(moment: float) -> str:
    return clock_time(moment).replace("T", " ").replace("Z", " UTC")
