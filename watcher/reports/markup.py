"""What the pages and the review share: templates that escape everything, and one look."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from watcher.base.spans import at_most
from watcher.base.text import clip, counted
from watcher.base.time import clock_time, spoken, timestamp
from watcher.reports import formatting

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
        "span": formatting.span,
        "at_most": at_most,
        "one_in_20": formatting.one_in_20,
        "unseen": formatting.unseen,
        "objective": formatting.objective,
        "times": formatting.times,
        "counted": counted,
        "timestamp": timestamp,
        "utc": _utc,
        "clip": clip,
        "grouped": "{:,}".format,
    }
    return templates


def _utc(moment: float) -> str:
    return clock_time(moment).replace("T", " ").replace("Z", " UTC")
