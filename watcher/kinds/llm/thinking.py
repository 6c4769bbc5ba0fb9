"""Thinking that a model writes into its text, where no server has parsed it out."""

import re

from watcher.model.evidence import NOT_JSON, parse_json

_TAG = r"(?:\w{1,20}:)?(?:think|thinking|thought)"
_OPENS = (
    rf"<{_TAG}>|\[THINK\]|<\|START_THINKING\|>|◁think▷|<\|channel>|<\|open\|>think<\|sep\|>"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis"
)
_CLOSES = (
    rf"</{_TAG}>|\[/THINK\]|<\|END_THINKING\|>|◁/think▷|<channel\|>|<\|close\|>think<\|sep\|>"
    r"|<\|channel\|>final(?: ?<\|constrain\|>\w{1,20})?<\|message\|>"
)
_MARK = re.compile(rf"""(?:(?P<opens>{_OPENS})|{_CLOSES})(?P<quote>[`"']?)""")


def without_thinking(text: str) -> str:
    """Thinking that never ends takes the rest. An end alone takes all before it, since a chat
    template may hold the start."""
    if not _MARK.search(text) or parse_json(text) is not NOT_JSON:
        return text
    kept: list[str] = []
    start: int | None = 0
    for mark in _MARK.finditer(text):
        if start is not None and _is_spoken_of(text, mark):
            continue
        if not mark["opens"]:
            kept, start = kept if start is None else [], mark.start("quote")
        elif start is not None:
            kept.append(text[start : mark.start()])
            start = None
    rest = "".join(kept) + ("" if start is None else text[start:])
    return text if start == 0 else rest.lstrip()


def _is_spoken_of(text: str, mark: re.Match[str]) -> bool:
    """Whether it stands alone between backticks or quotes."""
    before = text[max(0, mark.start() - 2) : mark.start()]
    return bool(mark["quote"] and re.fullmatch(rf"[\s(\[*]?{mark['quote']}", before))
