"""`matrix`: one probe for each combination of values."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

from watcher.base.fields import Location
from watcher.base.templates import NAME, fill, names_in
from watcher.config.yaml_reader import expanded_size
from watcher.settings.step import RESERVED_NAMES


def mistakes(matrix: Any) -> Iterator[tuple[Location, str]]:
    if not isinstance(matrix, dict) or not matrix:
        yield ("matrix",), "must map names to lists; write it like {blog: [en, fr]}"
        return
    for name, values in matrix.items():
        if name in RESERVED_NAMES or not re.fullmatch(NAME, name):
            yield ("matrix", name), "cannot name a matrix value; use another word, such as site"
        if not isinstance(values, list) or not values:
            yield ("matrix", name), "must be a list with at least one value; write it like [en, fr]"


def count(probe: Any) -> int:
    """How many probes this one stands for."""
    matrix = probe.get("matrix") if isinstance(probe, dict) else None
    return 1 if any(mistakes(matrix)) else math.prod(map(len, probe["matrix"].values()))


def growth(probe: Any) -> int:
    """The bytes that writing out every combination adds."""
    if not isinstance(probe, dict) or any(mistakes(probe.get("matrix"))):
        return 0
    rest, copies = {key: value for key, value in probe.items() if key != "matrix"}, count(probe)
    per_use = {n: expanded_size(v) * copies // len(v) for n, v in probe["matrix"].items()}
    return (copies - 1) * expanded_size(rest) + sum(per_use.get(n, 0) for n in names_in(rest))


def expand(probe: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "matrix" not in probe:
        yield probe
        return
    matrix = probe["matrix"]
    rest = {key: value for key, value in probe.items() if key != "matrix"}
    for values in itertools.product(*matrix.values()):
        yield fill(rest, dict(zip(matrix, values, strict=True)))
