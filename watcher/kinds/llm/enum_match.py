"""Which of some words a misspelt one stands for, where that cannot change its meaning."""

import re
from collections.abc import Collection
from itertools import takewhile

_SEPARATOR = re.compile(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])|(?<=[a-z])(?=[A-Z])")
_SHORTEST = 5
"""Among shorter words, one letter too often makes another word."""
_SHORTEST_FOR_A_VOWEL = 7
_STEM = 2
"""Opposites often differ in their first letters alone: typical and atypical, hired and fired."""


def nearest_choice(text: str, choices: Collection[str]) -> str | None:
    """The one choice that is near, if the difference is a slip and no other choice is as near."""
    words = _words(text)
    near = {choice for choice in choices if _is_near("".join(words), "".join(_words(choice)))}
    if len(near) != 1:
        return None
    wanted = _words(choice := near.pop())
    if len(words) != len(wanted):
        return None
    slips = (_is_slip(a, b) for a, b in zip(words, wanted, strict=True) if a != b)
    return choice if all(slips) else None


def _words(text: str) -> list[str]:
    return [word.lower() for word in _SEPARATOR.split(text.strip())]


def _shared(a: str, b: str) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False)))


def _difference(a: str, b: str) -> tuple[int, str, str]:
    """Where two words part, and what each has before they meet again."""
    start = _shared(a, b)
    end = _shared(a[start:][::-1], b[start:][::-1])
    return start, a[start : len(a) - end], b[start : len(b) - end]


def _is_near(a: str, b: str) -> bool:
    _, ours, theirs = _difference(a, b)
    return max(len(ours), len(theirs)) <= 1 or (len(ours) == 2 and ours == theirs[::-1])


def _is_slip(written: str, wanted: str) -> bool:
    start, ours, theirs = _difference(written, wanted)
    if len(wanted) < _SHORTEST or start < _STEM or not (written + wanted).isalpha():
        return False
    if not wanted.isascii():  # in Korean or Chinese, one character is a whole part of the meaning
        return False
    if len(ours) == len(theirs) == 1:  # employer and employee, block and black
        letters = {ours, theirs}
        inside = len(wanted) >= _SHORTEST_FOR_A_VOWEL and start < len(wanted) - 1
        return inside and (letters <= set("aeiou") or letters == set("sz"))
    return True
