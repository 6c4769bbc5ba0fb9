"""`matrix`: one probe for each combination of values."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from watcher.base.fields import Location, suggest
from watcher.base.templates import NAME, fill, names_in
from watcher.config.yaml_reader import expanded_size
from watcher.settings.step import RESERVED_NAMES


def mistakes(matrix: Any, used: Collection[str] = ()) -> Iterator[tuple[Location, str]]:
    """`used` has the names that the probe's placeholders ask for."""
    if not isinstance(matrix, dict) or not matrix:
        yield ("matrix",), "must map names to lists; write it like {blog: [en, fr]}"
        return
    for name, values in matrix.items():
        if name in RESERVED_NAMES or not re.fullmatch(NAME, name):
            yield ("matrix", name), "cannot name a matrix value; use another word, such as site"
        if not isinstance(values, list) or not values:
            yield ("matrix", name), "must be a list with at least one value; write it like [en, fr]"
        elif rows := [each for each in values if isinstance(each, dict)]:
            yield from _missing_fields(name, values, rows, used)


def _missing_fields(
    name: str, values: list[Any], rows: list[dict[str, Any]], used: Collection[str]
) -> Iterator[tuple[Location, str]]:
    wanted = sorted(each.removeprefix(f"{name}.") for each in used if each.startswith(f"{name}."))
    for index, row in enumerate(values):
        fields = row if isinstance(row, dict) else {}
        for key in (key for key in wanted if key not in fields):
            anywhere = any(key in each for each in rows)
            advice = "add it to this row" if anywhere else suggest(key, rows[0])
            yield ("matrix", name, index), f"has no {key} for {{{{ {name}.{key} }}}}; {advice}"
            if not anywhere:
                return


def count(probe: Any) -> int:
    """How many probes this one stands for."""
    matrix = probe.get("matrix") if isinstance(probe, dict) else None
    return 1 if any(mistakes(matrix)) else math.prod(map(len, probe["matrix"].values()))


def growth(probe: Any) -> int:
    """The bytes that writing out every combination adds."""
    if not isinstance(probe, dict) or any(mistakes(probe.get("matrix"))):
        return 0
    rest, copies = {key: value for key, value in probe.items() if key != "matrix"}, count(probe)
    per_use: Counter[str] = Counter()
    for name, values in probe["matrix"].items():
        for key, value in (pair for each in values for pair in _named(name, each).items()):
            per_use[key] += expanded_size(value) * (copies // len(values))
    return (copies - 1) * expanded_size(rest) + sum(per_use[n] for n in names_in(rest))


def expand(probe: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "matrix" not in probe:
        yield probe
        return
    matrix = probe["matrix"]
    rest = {key: value for key, value in probe.items() if key != "matrix"}
    choices = ([_named(name, each) for each in values] for name, values in matrix.items())
    for chosen in itertools.product(*choices):
        yield fill(rest, {key: value for each in chosen for key, value in each.items()})


def _named(name: str, value: Any) -> dict[str, Any]:
    """A value by its name, and the fields of a row as `name.field`."""
    fields = value.items() if isinstance(value, dict) else ()
    return {name: value} | {f"{name}.{key}": each for key, each in fields}
