"""The words in other people's names for things, and names of our own."""

import json
import re
from collections.abc import Collection, Iterable

from watcher.base.templates import protect

_WORD = re.compile(r"[A-Z]+s?(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+")
_LONGEST = 150


def words(name: str) -> list[str]:
    """Of `flow_run_id`, `flowRunId` or `flow-run id`, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]


def singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith("lves"):
        return word[:-3] + "f"
    if re.search(r"(ch|sh|ss|x|us)es$", word):
        return word[:-2]
    return word if word.endswith(("ss", "us")) else word.removesuffix("s")


def stem(name: str) -> tuple[str, ...]:
    """What `flow_runs` and `flowRun` have in common."""
    return tuple(map(singular, words(name)))


def probe_name(*parts: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", "-".join(parts).lower())[:_LONGEST].strip("-") or "probe"


def unused(name: str, taken: Collection[str], joint: str = "-") -> str:
    number, found = 1, name
    while found in taken:
        found = f"{name}{joint}{(number := number + 1)}"
    return found


def json_path(keys: Iterable[str], root: str = "$") -> str:
    plain = re.compile(r"[A-Za-z_]\w*", re.ASCII)
    steps = (f".{key}" if plain.fullmatch(key) else f"[{json.dumps(key)}]" for key in keys)
    return root + protect("".join(steps))
