"""Putting values into a command, so that each stays a value: never an option, a path or code."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from watcher.base.templates import Unusable, Values, as_text, is_identifier, pieces, whole_name
from watcher.base.text import shown

_PLAIN = re.compile(r"[\w.,:/@%+=-]+")
_BEGINS_A_WORD = re.compile(r"(\A|\s)['\"]?\Z")
_IN_AN_OPTIONS_NAME = re.compile(r"(\A|\s)(-|--[\w-]*)\Z")
_RUNS_WHAT_FOLLOWS = re.compile(r"-[a-z]*[ce]|--(command|eval|execute)")
_JOINING = ("ssh", "eval", "watch", "su")
"""These hand their words to a shell."""


def arguments(words: Sequence[str], values: Values) -> list[str]:
    """Raises Unusable for a value that the program could take for more than that."""
    done, joined = [], False
    for before, word in zip(["", *words], words, strict=False):
        alone = bool(whole_name(word)) and not joined and not _RUNS_WHAT_FOLLOWS.fullmatch(before)
        done.append(filled(word, values, alone=alone))
        joined |= PurePath(word).name in _JOINING
    return done


def filled(text: str, values: Values, *, alone: bool = False) -> str:
    """A value that is not `alone` may be amid a script, JSON or a path, so it must be plain."""
    done = ""
    for name, value in pieces(text, values):
        if name and (why := _objection(value, done, alone=alone)):
            raise Unusable(f"{name} is {shown(value)}, which {why}; pass it in `env`")
        done += as_text(value)
    return done


def _objection(value: object, before: str, *, alone: bool) -> str | None:
    text, before = as_text(value), before[-100:]
    if not is_identifier(value) or "\0" in text:
        return "is no one value"
    begins = text.lstrip().startswith(("-", "+", "@")) and _BEGINS_A_WORD.search(before)
    if begins or _IN_AN_OPTIONS_NAME.search(before):
        return "a program could take for an option"
    if ".." in text.split("/") or (text.startswith("@") and before.endswith("=")):
        return "could lead to another file"
    if not alone and not _PLAIN.fullmatch(text):
        return "could change the meaning of the text around it"
    return None
