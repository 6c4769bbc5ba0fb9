"""`expect.faithful`: whether an output keeps what it must of the text that it was made from."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from watcher.base.fields import OneOrMore, Settings, Text
from watcher.base.templates import Unusable, Values, render
from watcher.base.text import clip, shown
from watcher.checks.faithful.markup import Paragraph, paragraphs
from watcher.checks.faithful.numbers import figures, unmatched
from watcher.checks.selectors import JsonPath

MAX_CHARACTERS = 200_000
_SLACK = 15
"""Letters by which any text may grow or shrink by default: "OK" becomes "D'accord"."""
_COPIED_WORDS = 12
"""A shorter paragraph, such as a name or an address, may rightly stay as it is."""
_COPIED_SHARE = 0.8
_MOST_ALIGNED = 300
_HANGUL, _KANA, _HAN = "\uac00-\ud7a3", "\u3040-\u30ff", "\u3400-\u9fff"
_LETTERS_IN = {_HANGUL: 2.2, _KANA: 1.5, _HAN: 3.0}
"""About how many Latin letters say as much as one character."""


def _has_text(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty, so it would check nothing; give it some text")
    return text


_Words = Annotated[Text, AfterValidator(_has_text)]


class Ratio(Settings):
    """Bounds on the output's length over the source's."""

    min: float = Field(0.5, ge=0)
    max: float = Field(2.0, gt=0)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min {self.min:g} is above max {self.max:g}; give both, in order")
        return self


def _ratio(value: object) -> object:
    if value is None:
        raise ValueError("is empty; write false, or bounds like {min: 0.8, max: 1.5}")
    return ({} if value else None) if isinstance(value, bool) else value


_Glossary = dict[_Words, Annotated[OneOrMore[_Words], Field(min_length=1)]]


class Faithful(Settings):
    """The text that an output was made from, and what must survive of it."""

    source: _Words
    output: JsonPath | None = Field(None, description="Default: the whole reply.")
    not_empty: bool = True
    length_ratio: Annotated[
        Ratio | None, BeforeValidator(_ratio, json_schema_input_type=Ratio | bool)
    ] = Field(default_factory=Ratio)
    links: bool = True
    numbers: bool = True
    markup: bool = True
    paragraphs: bool = True
    glossary: Annotated[
        _Glossary,
        BeforeValidator(
            lambda value: {} if value is False else value,
            json_schema_input_type=_Glossary | Literal[False],
        ),
    ] = Field(default_factory=dict)
    not_copied: bool = True

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not any(getattr(self, name) for name in CHECKS):
            raise ValueError("has every check switched off; switch one on, or remove it")
        return self


CHECKS = tuple(name for name in Faithful.model_fields if name not in ("source", "output"))


@dataclass(frozen=True)
class Comparison:
    """The result of one `faithful` check."""

    name: str
    ok: bool
    expected: JsonValue
    observed: JsonValue
    complaint: str


def compare(settings: Faithful, text: str, values: Values) -> list[Comparison]:
    """The checks that are switched on. What one of them explains is not held against another."""
    original = render(settings.source, values)
    for name, each in (("source", original), ("output", text)):
        if len(each) > MAX_CHARACTERS:
            raise Unusable(f"the {name} is over {MAX_CHARACTERS:,} characters; use a shorter text")
    source, output = paragraphs(original), paragraphs(text)
    if not source[0].text:
        raise Unusable(f"the source has no text to compare with: {shown(original)}")
    filled = bool(output[0].text)
    complaint = f"the output has no text: {shown(text)}"
    found = [Comparison("not_empty", filled, "some text", text, complaint)]
    if filled or not settings.not_empty:
        found += _comparisons(settings, source, output, values)
    return [each for each in found if getattr(settings, each.name)]


def _comparisons(
    settings: Faithful, source: list[Paragraph], output: list[Paragraph], values: Values
) -> Iterator[Comparison]:
    wanted, seen = len(source), sum(bool(each.text) for each in output)
    complaint = f"the output has {seen} (expected {wanted}, as in the source)"
    counted = Comparison("paragraphs", seen == wanted, wanted, seen, complaint)
    if settings.paragraphs:
        source, output = _without_surplus(source, output), _without_surplus(output, source)
    copied = _copied(source, output) if settings.not_copied else []
    if settings.length_ratio:
        yield _length(settings.length_ratio, _length_of(source), _length_of(output))
    yield _compare_items("links", *_differences("links", source, output))
    yield _compare_items("numbers", *unmatched(_text_of(source), _text_of(output)))
    yield _compare_items("markup", *_differences("markup", source, output))
    yield counted
    yield _glossary(settings.glossary, source, output, copied, values)
    unchanged = _text_of(copied)
    complaint = f"the output repeats the source: {shown(unchanged)}"
    yield Comparison("not_copied", not copied, "new text", unchanged or "new text", complaint)


def _text_of(passage: Iterable[Paragraph]) -> str:
    return "\n".join(each.text for each in passage)


def _length_of(passage: Iterable[Paragraph]) -> float:
    text = _text_of(passage)
    more = (len(re.findall(f"[{script}]", text)) * (n - 1) for script, n in _LETTERS_IN.items())
    return sum(map(str.isalnum, text)) + sum(more)


def _without_surplus(longer: list[Paragraph], other: list[Paragraph]) -> list[Paragraph]:
    """`longer`, less the run of paragraphs that the other lacks."""
    surplus = len(longer) - len(other)
    if surplus <= 0 or len(longer) > _MOST_ALIGNED:
        return longer

    def marks(each: Paragraph) -> Counter[object]:
        numbers = (max(figure.values) for figure in figures(each.text))
        return Counter([*each.links, *each.markup, *numbers])

    ours, lengths = [marks(each) for each in longer], [_length_of([each]) for each in longer]
    theirs = [_length_of([each]) for each in other]
    gap = Counter(mark for found in ours for mark in found.elements())
    for each in other:
        gap.subtract(marks(each))

    def misfit(start: int) -> tuple[int, float]:
        gone: Counter[object] = Counter()
        for found in ours[start : start + surplus]:
            gone.update(found)
        kept = lengths[:start] + lengths[start + surplus :]
        return (
            sum(abs(gap[mark] - count) - abs(gap[mark]) for mark, count in gone.items()),
            sum(abs(a - b) for a, b in zip(kept, theirs, strict=True)),
        )

    start = min(range(len(other) + 1), key=misfit)
    rest = longer[:start] + longer[start + surplus :]
    # Paragraphs that were merged or split lost nothing, and the whole still fits best.
    options = [(0, longer), (misfit(start)[0], rest)]
    return min(options, key=lambda o: (o[0], abs(_length_of(o[1]) - sum(theirs))))[1]


def _length(bounds: Ratio, source: float, output: float) -> Comparison:
    ratio = output / source
    short = not bounds.model_fields_set and output > 0 and abs(output - source) <= _SLACK
    wanted = f"{bounds.min:g} to {bounds.max:g}"
    complaint = f"the output is {ratio:.2f} times as long as the source (expected {wanted})"
    ok = short or bounds.min <= ratio <= bounds.max
    return Comparison("length_ratio", ok, wanted, round(ratio, 2), complaint)


def _differences(part: str, *passages: list[Paragraph]) -> tuple[list[str], list[str]]:
    ours, theirs = (Counter(x for p in each for x in getattr(p, part)) for each in passages)
    return list((ours - theirs).elements()), list((theirs - ours).elements())


def _compare_items(name: str, lost: list[str], added: list[str]) -> Comparison:
    sides = (("lacks", lost), ("adds", added))
    seen = " and ".join(f"{verb} {_first_few(items)}" for verb, items in sides if items)
    same = "as in the source"
    return Comparison(name, not seen, same, seen or same, f"the output {seen} (expected {same})")


def _first_few(items: list[str]) -> str:
    distinct = list(dict.fromkeys(items))
    more = f" and {len(distinct) - 3} more" if len(distinct) > 3 else ""
    return ", ".join(shown(clip(item, 120)) for item in distinct[:3]) + more


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(rf"[{_KANA}{_HAN}]|[^\W\d_]+", text.casefold()))


def _copied(source: list[Paragraph], output: list[Paragraph]) -> list[Paragraph]:
    """The output's paragraphs that are still the source's."""
    ours, theirs = _words(_text_of(source)), _words(_text_of(output))
    known = set(zip(ours, ours[1:], ours[2:], strict=False))
    shared = sum(run in known for run in zip(theirs, theirs[1:], theirs[2:], strict=False))
    if theirs and (ours == theirs or shared > _COPIED_SHARE * max(1, len(theirs) - 2)):
        return output
    long = {words for each in source if len(words := _words(each.text)) >= _COPIED_WORDS}
    return [each for each in output if _words(each.text) in long]


def _glossary(
    glossary: dict[str, list[str]],
    source: list[Paragraph],
    output: list[Paragraph],
    copied: list[Paragraph],
    values: Values,
) -> Comparison:
    excused = set(copied)
    pairs = [(_text_of(source), _text_of(output))] if len(copied) < len(output) else []
    if len(source) == len(output):  # then a term that is right elsewhere hides no wrong one
        pairs = [(a.text, b.text) for a, b in zip(source, output, strict=True) if b not in excused]
    # The longest term claims its words first: "credit card" is no use of "card".
    terms = {render(term, values): forms for term, forms in glossary.items()}
    missing = []
    for term in sorted(terms, key=len, reverse=True):
        forms = [render(form, values) for form in terms[term]]
        used, required = _term([term]), _term(forms)
        if any(used.search(ours) and not required.search(theirs) for ours, theirs in pairs):
            missing.append(f"{' or '.join(map(shown, forms))} for {shown(term)}")
        pairs = [(used.sub("\0", ours), theirs) for ours, theirs in pairs]
    seen = "lacks " + ", ".join(missing) if missing else "every term"
    return Comparison("glossary", not missing, "every term", seen, f"the output {clip(seen)}")


def _term(forms: list[str]) -> re.Pattern[str]:
    """Whole words in any case, plural or not. Korean and Chinese attach to their neighbours."""
    attached = f"{_HANGUL}{_KANA}{_HAN}"
    letter = rf"[^\W_{attached}]"
    spelled = []
    for form in forms:
        if not form.strip():
            raise Unusable("a value left a term of the glossary empty")
        words = (re.sub("['\u2019]", "['\u2019]", re.escape(word)) for word in form.split())
        start = "" if re.match(f"[{attached}]", form) else f"(?<!{letter})"
        end = "" if re.match(f"[{attached}]", form[-1]) else f"(?!{letter})"
        spelled.append(start + r"\s+".join(f"{word}(?:e?s|x)?" for word in words) + end)
    return re.compile("|".join(spelled), re.IGNORECASE)
