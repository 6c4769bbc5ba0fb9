"""Which words of a command name the checker, and which are its arguments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

_INLINE = {
    "python|pypy": r"-[A-Za-z]*[cm]",
    "sh|bash|dash|ksh|zsh": r"-[a-z]*c",
    "node|nodejs|bun": r"-e|-p|--eval|--print",
    "perl|ruby|lua|Rscript": r"-[a-z]*[eE]",
    "php": r"-r",
    "env|uv|deno": r"-m",
}
"""Interpreters, each with the options after which comes code or a module instead of a file."""
_SCRIPT = re.compile(r"\.(py|sh|bash|js|mjs|cjs|ts|pl|rb|lua|R|php)\Z")


@dataclass(frozen=True)
class Checker:
    """The part of a command that names the program which does the checking."""

    length: int = 1
    """How many words of the command name it."""
    script: str | None = None
    """The file that the program interprets."""


def checker_in(command: Sequence[str]) -> Checker:
    """The command's checker. Only an interpreter has a script: for others `x.py` is data."""
    if not (inline := _inline_options(command[0])):
        return Checker()
    for index, word in enumerate(command[1:], 1):
        if re.fullmatch(inline, word):
            return Checker(index + 2)
        if nested := _inline_options(word):
            inline = nested
        elif not _leads_to_the_script(command, index):
            return Checker(index + 1, word)
    return Checker()


def _inline_options(program: str) -> str | None:
    name = PurePath(program).name
    found = (each for names, each in _INLINE.items() if re.fullmatch(rf"({names})[\d.]*", name))
    return next(found, None)


def _leads_to_the_script(command: Sequence[str], index: int) -> bool:
    word, before = command[index], command[index - 1]
    if re.match(r"-|\w+=", word) or (word == "run" and before.endswith(("uv", "deno", "bun"))):
        return True
    is_a_value = before.startswith("-") and not _SCRIPT.search(word)
    return is_a_value and any(map(_SCRIPT.search, command[index + 1 :]))
