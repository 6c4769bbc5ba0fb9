"""The numbers in a text, by value, however English, French or Korean writes them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

_SCALES = {"thousand": 3, "mille": 3, "million": 6, "billion": 9, "milliard": 9, "trillion": 12}
_KOREAN_SCALES = {"백": 2, "천": 3, "만": 4, "억": 8, "조": 12}
_NAMED = (
    "one two three four five six seven eight nine ten eleven twelve",
    "first second third fourth fifth sixth seventh eighth ninth tenth",
    "january february march april may june july august september october november december",
    "jan feb mar apr may jun jul aug sep|sept oct nov dec",
    "un|une deux trois quatre cinq six sept huit neuf dix onze douze",
    "premier|première deuxième|seconde troisième quatrième cinquième sixième septième huitième",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "한|하나|첫 두|둘 세|셋 네|넷 다섯 여섯 일곱 여덟 아홉 열",
)
_WORDS = {
    (word, value)
    for row in _NAMED
    for value, forms in enumerate(row.split(), 1)
    for word in forms.split("|")
} | {("zero", 0), ("zéro", 0), ("noon", 12), ("midi", 12)}
_DIGITS = r"\d{1,3}(?:[ '\u2019]\d{3}(?!\d)){1,9}(?:[.,]\d{1,30})?|\d{1,60}(?:[.,]\d{1,30}){0,9}"
_FIGURE = re.compile(
    rf"""
      (?P<hour>[01]?\d|2[0-4])(?:(?::|[ ]?h[ ]?)(?P<minute>[0-5]\d)(?![.,]?\d)|(?=[ ]?[ap]\.?m\b))
        (?:[ ]?(?P<half>[ap])\.?m\b)?
    | (?P<korean>(?:\d[\d,.]{{0,20}}[백천만억조]{{1,2}}[ ]?){{1,5}}
        (?:(?<=\S)\d{{1,4}}|\d,?\d{{3}})?)
    | (?P<minus>(?<![^\s(])[-\u2212\u2013][$€£]?)?(?P<digits>{_DIGITS})
        (?:[ ](?P<scale>{"|".join(_SCALES)})s?\b)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MOST_PAIRS = 250_000


@dataclass(frozen=True)
class Figure:
    """A number as it is written, and what it may mean."""

    written: str = field(compare=False)
    values: frozenset[Decimal]
    """Several, where the text does not say: 1,234 in English and in French; 2 pm."""
    unscaled: frozenset[Decimal] = frozenset()
    """The 2 of "2 million", for a translation whose word for million is not known here."""

    def fits(self, other: "Figure") -> bool:
        if self.unscaled and other.unscaled:
            return bool(self.values & other.values)
        return bool((self.values | self.unscaled) & (other.values | other.unscaled))


def figures(text: str) -> list[Figure]:
    # Only spaces are normalised: NFKC on everything would turn m² into a number.
    text = re.sub(r"[^\S\n]", " ", text)
    return [figure for found in _FIGURE.finditer(text) for figure in _read(found)]


def unmatched(source: str, output: str) -> tuple[list[str], list[str]]:
    """The numbers, as written, that only the source has, and those that only the output has."""
    ours, theirs = _cancel(figures(source), figures(output))
    # "On May 5 300 came" holds two numbers, though it reads as one.
    ours, theirs = _regrouped(ours, theirs)
    theirs, ours = _regrouped(theirs, ours)
    ours, theirs = _cancel(ours, _in_words(output))[0], _cancel(theirs, _in_words(source))[0]
    return [each.written for each in ours], [each.written for each in theirs]


def _read(found: re.Match[str]) -> Iterator[Figure]:
    written = found[0].strip()
    if found["hour"]:
        hour = int(found["hour"])
        of_the_day = hour % 12 + (12 if found["half"] in "pP" else 0) if found["half"] else hour
        yield Figure(written, frozenset(map(Decimal, (hour, of_the_day))))
        if minute := int(found["minute"] or 0):
            yield Figure(written, frozenset({Decimal(minute)}))
    elif found["korean"]:
        first = re.split(r"[^\d,.]", written)[0].rstrip(",.")
        yield Figure(written, frozenset({_korean(written)}), _values(first))
    elif values := _values(found["digits"]):
        values = frozenset(-value for value in values) if found["minus"] else values
        if power := _SCALES.get((found["scale"] or "").lower()):
            yield Figure(written, frozenset(value.scaleb(power) for value in values), values)
        else:
            yield Figure(written, values)
    else:  # a date, a version or a list
        parts = re.findall(r"\d+", written)
        yield from (Figure(part, frozenset({Decimal(part)})) for part in parts)


def _values(digits: str) -> frozenset[Decimal]:
    found = set()
    for group, point in ((",", "."), (".", ",")):
        whole = rf"\d+|(?!0)\d{{1,3}}(?:[{group} '\u2019]\d{{3}})+"
        if parts := re.fullmatch(rf"({whole})(?:[{point}](\d+))?", digits):
            found.add(Decimal(re.sub(r"\D", "", parts[1]) + "." + (parts[2] or "0")))
    return frozenset(found)


def _korean(text: str) -> Decimal:
    """Korean counts in groups of four digits: 1억 2천500만 is 125,000,000."""
    total = group = pending = Decimal(0)
    for token in re.findall(r"\d+(?:\.\d+)?|[백천만억조]", text.replace(",", "")):
        if (power := _KOREAN_SCALES.get(token)) is None:
            pending = Decimal(token)
        elif power < 4:
            group, pending = group + pending.scaleb(power), Decimal(0)
        else:
            total, group, pending = total + (group + pending).scaleb(power), Decimal(0), Decimal(0)
    return total + group + pending


def _in_words(text: str) -> list[Figure]:
    """Small numbers and months, which may stand for digits on the other side but need not."""
    words = Counter(re.findall(r"[^\W\d_]+", text.lower()))
    return [
        Figure(word, frozenset({Decimal(value)}))
        for word, value in _WORDS
        for _ in range(min(words[word], 100))
    ]


def _cancel(ours: list[Figure], theirs: list[Figure]) -> tuple[list[Figure], list[Figure]]:
    left, right = Counter(ours), Counter(theirs)
    left, right = left - right, right - left
    if len(left) * len(right) <= _MOST_PAIRS:
        # Those with one reading choose first, as the others have a second chance.
        for one in sorted(left, key=lambda each: len(each.values)):
            for other in sorted(filter(one.fits, right), key=lambda each: len(each.values)):
                both = min(left[one], right[other])
                left[one] -= both
                right[other] -= both
    return list(left.elements()), list(right.elements())


def _regrouped(ours: list[Figure], theirs: list[Figure]) -> tuple[list[Figure], list[Figure]]:
    kept = []
    for one in ours:
        if " " in one.written and len(ours) * len(theirs) <= _MOST_PAIRS // 100:
            lost, rest = _cancel(figures(one.written.replace(" ", "\n", 1)), theirs)
            if not lost and len(theirs) - len(rest) > 1:
                theirs = rest
                continue
        kept.append(one)
    return kept, theirs
