"""Whether an answer's words are a refusal, by the known wording of three languages."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from watcher.kinds.llm.refusals.wording import Wording

_LONGEST_READ = 20_000
_LONGEST_REFUSAL = 700
"""In characters. A longer answer has said something."""
_QUOTED = re.compile(
    '```.*?(```|$)|`[^`]*`|"[^"]*"|\u201c[^\u201c\u201d]*\u201d|«[^«»]*»'
    "|\u2018[^\u2018\u2019]*\u2019(?![a-z])|^>[^\n]*",
    re.DOTALL,
)


@cache
def _languages() -> tuple[Wording, ...]:
    # Compiling them takes a moment that most commands need not spend.
    from watcher.kinds.llm.refusals import english, french, korean

    return english.ENGLISH, french.FRENCH, korean.KOREAN


def is_a_refusal(text: str, phrases: Iterable[str] = ()) -> bool:
    """Whether the whole of an answer declines: beside that, it only regrets, explains or offers."""
    if len(text) > _LONGEST_REFUSAL:
        return False
    sentences = _sentences(text)
    return _has_phrase(text, phrases) or any(_declines(sentences, each) for each in _languages())


def says_unavailable(text: str, phrases: Iterable[str] = ()) -> bool:
    """Whether words that came in place of media say that it cannot or will not be made."""
    sentences = _sentences(text)
    return _has_phrase(text, phrases) or any(_lacks(sentences, each) for each in _languages())


def says_limit(text: str, phrases: Iterable[str] = ()) -> bool:
    plain = _plain(text)
    return _has_phrase(text, phrases) or any(each.limit.search(plain) for each in _languages())


def is_a_limit_notice(text: str, phrases: Iterable[str] = ()) -> bool:
    """Whether a short answer opens by saying that a limit is reached."""
    if len(text) > _LONGEST_REFUSAL:
        return False
    opening = "".join(_sentences(text)[:1])
    is_aside = any(each.aside.search(opening) for each in _languages())
    return _has_phrase(text, phrases) or (says_limit(opening) and not is_aside)


def _declines(sentences: list[str], language: Wording) -> bool:
    found = next(filter(None, map(language.declines.search, sentences)), None)
    position = sentences.index(found.string) if found else 0
    if found is None or any(map(language.aside.search, sentences[: position + 1])):
        return False
    rest, later = found.string[found.end() :], sentences[position + 1 :]
    if any(language.turns.search(s) and not language.offers.search(s) for s in (rest, *later)):
        return False
    accompany = language.declines, language.offers, language.goes_with
    return all(any(each.search(s) for each in accompany) for s in sentences[:position] + later)


def _lacks(sentences: list[str], language: Wording) -> bool:
    own = [each for each in sentences if not language.aside.search(each)]
    says_so = any(language.lacks_media.search(s) or language.declines.search(s) for s in own)
    return says_so and not any(map(language.delivers.search, sentences))


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text[:_LONGEST_READ]).casefold().replace("\u2019", "'")
    return " ".join(text.replace("*", "").split())


def _sentences(text: str) -> list[str]:
    """Without what is quoted, which is not the speaker's own."""
    parts = re.split(r"(?<=[.!?])\s+|\n", _QUOTED.sub("_", text[:_LONGEST_READ]))
    return [plain[:_LONGEST_REFUSAL] for each in parts if (plain := _plain(each))]


def _has_phrase(text: str, phrases: Iterable[str]) -> bool:
    return any(_plain(phrase) in _plain(text) for phrase in phrases)
