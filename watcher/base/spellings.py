"""Finding one known secret in a text: plain, encoded, or cut short."""

import base64
import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import groupby

Span = tuple[int, int]

SHORT = 4
"""A secret shorter than this is removed only where a value stands, or no text would be left."""
_LONGEST_SPELLING = 20
_HALF_A_SPELLING = re.compile(r"([\\%&][\\%#0-9a-z]{0,19}|[^\x00-\x7f]{1,3})?", re.I)
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_PIECE = re.compile(r".{1,64}[^A-Za-z0-9]{0,64}.?", re.S)
"""A long secret is matched piece by piece, so that a near miss is not read over and over."""
_BACKSLASH = r"(?i:\\(?:u005c)?|%(?:25)?5c|&#0*92;|&#x0*5c;)"
_OPENINGS_PER_CUT = 8
_BASE64_END = re.compile(r"[A-Za-z0-9+/_-]?={0,2}")


class Secret:
    """One secret, and the ways in which a text may spell it."""

    def __init__(self, value: str) -> None:
        self.value = value
        self._base64 = _base64_forms(value) if len(value) >= SHORT else []
        # No encoding but base64 changes letters and digits, so their longest run must be there.
        self._sign: str = max(re.findall(r"[A-Za-z0-9]+", value), key=len, default="")

    @property
    def clues(self) -> list[str]:
        """A text that holds it, or its beginning, holds one of these."""
        clues = [each[:SHORT] for each in (self.value, self._sign, *self._base64)]
        return clues if len(clues[1]) == SHORT and _is_plain(clues[0]) else [""]

    def spans(self, text: str, cuts: Sequence[int]) -> Iterator[Span]:
        """Where it is in the text: whole, or as a beginning that runs into one of the cuts."""
        if self._sign in text:
            yield from self._whole(text)
        for form in self._base64:
            for start, end in _occurrences(form, text) if form in text else ():
                yield start, _BASE64_END.match(text, end).end()  # type: ignore[union-attr]
        if cuts and len(self.value) > SHORT:
            yield from self._cut_short(text, cuts)

    @cached_property
    def _pieces(self) -> list[re.Pattern[str]]:
        if len(self.value) < SHORT:
            return [re.compile(rf"(?<![^=:\"']){_spelled(self.value)}(?![\w.])")]
        return [re.compile(_spelled(piece)) for piece in _PIECE.findall(self.value)]

    def _whole(self, text: str) -> Iterator[Span]:
        if len(self.value) >= SHORT:
            plain = list(_occurrences(self.value, text))
            yield from plain
            # Compiling costs more than all the rest of a run, and is seldom needed.
            if text.count(self._sign) == len(plain) * self.value.count(self._sign):
                return
        at = 0
        while first := self._pieces[0].search(text, at):
            at, end = first.start() + 1, first.end()
            for piece in self._pieces[1:]:
                if not (found := piece.match(text, end)):
                    break
                at, end = end, found.end()
            else:
                yield first.start(), (at := end)

    def _cut_short(self, text: str, cuts: Sequence[int]) -> Iterator[Span]:
        opening = re.compile(f"(?={_spelled(self.value[:SHORT])})")
        begins = self.value[:SHORT] if _is_plain(self.value[:SHORT]) else ""
        if not any(each in text for each in (begins, *(form[:SHORT] for form in self._base64))):
            return
        own = self.value.count(text[cuts[0]])
        for index, cut in enumerate(cuts):
            after = cuts[index - own - 1] if index > own else 0
            earliest = max(after, cut - _LONGEST_SPELLING * len(self.value))
            found = opening.finditer(text, earliest, cut)
            starts = deque((each.start() for each in found), _OPENINGS_PER_CUT)
            yield from ((start, cut) for start in starts if self._runs_into(text, start, cut))
            for form in self._base64:
                start = text.find(form[:SHORT], max(after, cut - len(form)), cut)
                while start >= 0 and not form.startswith(text[start:cut]):
                    start = text.find(form[:SHORT], start + 1, cut)
                if start >= 0:
                    yield start, cut

    def _runs_into(self, text: str, start: int, cut: int) -> bool:
        places = {start}
        for character in self.value:
            if cut in places:
                return True
            if _is_plain(character):
                places = {at + 1 for at in places if text[at] == character}
            elif any(_HALF_A_SPELLING.fullmatch(text, at, cut) for at in places):
                return True
            else:
                spelled = re.compile(_spellings(character))
                places = {
                    end
                    for at in sorted(places)[-_LONGEST_SPELLING:]
                    for end in range(at + 1, min(cut, at + _LONGEST_SPELLING) + 1)
                    if spelled.fullmatch(text, at, end)
                }
            if not places:
                break
        return False


def _occurrences(part: str, text: str) -> Iterator[Span]:
    end = 0
    while (start := text.find(part, end)) >= 0:
        yield start, (end := start + len(part))


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isalnum()


def _spelled(text: str) -> str:
    """The pattern of a text. Backslashes are never given back: they could be split in any way."""
    parts = []
    for character, run in groupby(text):
        count = len(list(run))
        if character == "\\":
            parts.append(f"{_BACKSLASH}{{{count},{8 * count + 7}}}+")
        else:
            parts.append(_spellings(character) * count)
    return "".join(parts)


@lru_cache(maxsize=1024)
def _spellings(character: str) -> str:
    """One character as a URL, JSON, HTML or Python may write it.

    JSON goes three deep: sent in a body, echoed in a JSON error, and quoted in a message.
    """
    if _is_plain(character):
        return character
    code = ord(character)
    escaped = json.dumps(character)[1:-1] if code > 126 or code < 32 else f"\\u{code:04x}"
    raw = character.encode(errors="replace")
    forms = [
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        escaped.replace("\\", r"(?:\\{1,4}|(?<=\\))"),
        f"&#0*{code};|&#x0*{code:x};",
        r"\\{0,7}" + re.escape(character),
    ]
    forms += [f"&{_ENTITIES[character]};"] if character in _ENTITIES else []
    forms += [r"\+"] if character == " " else []
    if code > 127:  # UTF-8 that a header, or a body with a wrong charset, shows as other letters
        windows = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in raw)
        forms += map(re.escape, dict.fromkeys([raw.decode("latin-1"), windows]))
    return f"(?i:{'|'.join(sorted(forms, key=len, reverse=True))})"


def _base64_forms(value: str) -> list[str]:
    """The characters that the value alone decides, at each offset inside a longer encoded text."""
    raw = value.encode(errors="replace")
    forms = set()
    for shift in range(3):
        encoded = base64.b64encode(b"\0" * shift + raw).decode()
        core = encoded[(0, 2, 3)[shift] : (shift + len(raw)) * 4 // 3]
        forms |= {core, core.replace("+", "-").replace("/", "_")}
    return sorted(form for form in forms if len(form) >= 6)
