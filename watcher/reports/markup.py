"""What the pages and the review share: templates that escape everything, and one look."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from watcher.core.durations import bounds, clock_time, spoken, timestamp
from watcher.core.verdict import clip

THEME = Path(__file__).with_name("theme.css")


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
        "bounds": bounds,
        "timestamp": timestamp,
        "utc": _utc,
        "clip": clip,
        "grouped": "{:,}".format,
    }
    return templates


def _utc(moment: float) -> str:
    return clock_time(moment).replace("T", " ").replace("Z", " UTC")
