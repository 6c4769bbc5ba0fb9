"""Splitting HTML, Markdown or plain text into paragraphs of text, links and markup."""

import html
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

_BLOCK_TAGS = re.compile(
    r"p|div|h[1-6]|li|[uod]l|d[td]|t[rdh]|table|blockquote|pre|section|article|header|footer"
    r"|figure|figcaption|caption|title|summary"
)
_MAY_STAY_OPEN = re.compile(r"p|li|d[td]|t[rdh]|[bh]r|wbr|img|input|meta|link|source|col|option")
_NOT_MARKUP = ("p", "a", "img")
"""Losing one of these is a lost paragraph or a lost link."""
_ATTRIBUTE = re.compile(r"""\s([\w-]++)\s*=\s*(?:"([^"]*+)"|'([^']*+)'|([^\s>]++))""")
_ORDINAL = re.compile(r"<sup>(er|re|e|ère|ème|nde?|st|rd|th)s?</sup>")
# A Korean particle or Chinese text follows an address without a space.
_IN_URL = r"[^\s<>\"`*«»“”…\[\]()\u1100-\u11ff\u3000-\ud7ff\uff00-\uffef]"
_URL = rf"(?:https?://|www\.)(?:{_IN_URL}|\({_IN_URL}*+\))++"
# Repeats are possessive or bounded, as a model's output may be one character many times over.
_TOKEN = re.compile(
    rf"""
      ^[ ]{{0,8}}(?P<fence>`{{3,}}+|~{{3,}}+)[^\n`]*+\n(?P<fenced>(?s:.*?))
        (?:^[ ]{{0,8}}(?P=fence)|(?P<unclosed>\Z))
    | <(?P<raw>code|script|style)\b[^<>]*+>(?P<verbatim>(?s:.*?))(?:</(?P=raw)>|\Z)
    | <!--(?P<comment>(?s:.*?))(?:-->|\Z)
    | (?<!`)(?P<ticks>`{{1,2}}+)(?P<code>[^`\n]++)(?P=ticks)
    | \]\([ ]?<?(?P<target>(?:[^\s()<>]|\([^\s()]*+\)){{0,2000}}+)>?(?:\s[^()\n]{{0,300}}+)?\)
    | ^\[[^\]\n^]{{1,100}}\]:[ ]*+(?P<definition>\S++).*
    | (?P<reference>\]\[[^\[\]\n]{{0,100}}\])
    | <?(?P<url>{_URL}|(?<![a-z0-9.+_-])[a-z0-9.+_-]{{1,64}}+@[a-z0-9-]++(?:\.[a-z0-9-]++)++)>?
    | <(?P<closing>/)?(?P<tag>[a-z][a-z0-9-]*+)(?P<attributes>(?:\s[^<>]*+)?/?)>
    | ^(?P<rule>[ ]{{0,3}}[-=*_|:][-=*_|: ]{{2,}}+)$
    | ^[ ]*+(?P<line>\#{{1,6}}(?=[ ])|[-*+](?=[ ])|[0-9]{{1,3}}[.)](?=[ ])|\|)
    | ^[ ]*+(?P<quote>>)
    | (?P<gap>\n[^\S\n]*+(?=\n))
    | \\(?P<escaped>[*_`\[\]\#|])
    | (?P<emphasis>\*++|_++|~~)
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Paragraph:
    """A block of text: also a heading, a list item, an HTML cell or a Markdown table's row."""

    text: str
    links: tuple[str, ...]
    markup: tuple[str, ...]


def paragraphs(text: str) -> list[Paragraph]:
    """The text's paragraphs. Markup and links outside any go with a neighbour, or an empty one."""
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n")
    text = _ORDINAL.sub(r"\1", text)
    text = re.sub(r"&#(?=[0-9]{20})", "&amp;#", text)  # html.unescape raises on a vast number
    reader, done = _Reader(), 0
    for token in _TOKEN.finditer(text):
        reader.add_text(text[done : token.start()])
        reader.add_token(token)
        done = token.end()
    reader.add_text(text[done:])
    return reader.finish()


class _Reader:
    def __init__(self) -> None:
        self._found: list[Paragraph] = []
        self._text: list[str] = []
        self._links: list[str] = []
        self._markup: list[str] = []
        self._open: Counter[str] = Counter()
        self._in_heading = False
        self._in_quote = False

    def add_text(self, text: str) -> None:
        if self._in_heading and "\n" in text:
            heading, _, text = text.partition("\n")
            self._text.append(heading)
            self._break()
        self._text.append(text)

    def add_token(self, token: re.Match[str]) -> None:
        if token["tag"]:
            self._tag(token["tag"].lower(), token["attributes"], closing=bool(token["closing"]))
        elif (code := token["fenced"] or token["verbatim"] or token["code"]) is not None:
            self._markup.append(f"code {' '.join(html.unescape(code).split())}")
            if token["unclosed"] is not None:
                self._markup.append("an unclosed fence")
        elif token["comment"] is not None:
            self._markup.append(f"<!-- {token['comment'].strip()} -->")
        elif link := token["target"] or token["definition"] or token["url"]:
            link = html.unescape(link)
            self._links.append(link.rstrip(".,;:!?'_") if token["url"] else link)
            self._text.append(" ")
        elif token["line"]:
            self._line(token["line"])
        elif token["quote"]:
            self._markup += [] if self._in_quote else ["a quotation"]
            self._in_quote = True
        elif token["gap"] or token["rule"]:
            self._break()
            if token["rule"]:
                self._markup.append("a rule")
        elif token["escaped"]:
            self._text.append(token["escaped"])
        elif token["emphasis"]:
            self._emphasis(token)

    def finish(self) -> list[Paragraph]:
        self._break()
        for name, count in self._open.items():
            self._markup += [f"an unclosed <{name}>"] * count + [f"a stray </{name}>"] * -count
        last = self._found.pop() if self._found else Paragraph("", (), ())
        last = Paragraph(last.text, (*last.links, *self._links), (*last.markup, *self._markup))
        return [*self._found, last]

    def _tag(self, name: str, attributes: str, *, closing: bool) -> None:
        if _BLOCK_TAGS.fullmatch(name):
            self._break()
        elif name == "br":
            self._text.append("\n")
        if not _MAY_STAY_OPEN.fullmatch(name) and not attributes.endswith("/"):
            self._open[name] += -1 if closing else 1
        if closing:
            return
        values = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(attributes)}
        self._links += [html.unescape(values[key]) for key in ("href", "src") if key in values]
        style = f" class={values['class']}" if "class" in values else ""
        if style or name not in _NOT_MARKUP:
            self._markup.append(f"<{name}{style}>")

    def _line(self, mark: str) -> None:
        self._break()
        self._in_heading = mark.startswith("#")
        if self._in_heading:
            self._markup.append(f"a {mark} heading")
        elif mark == "|":
            self._markup.append("a table row")
        else:
            self._markup.append("a numbered item" if mark[0].isdigit() else "a list item")

    def _emphasis(self, token: re.Match[str]) -> None:
        mark, (start, end) = token[0], token.span()
        around = token.string[start - 1 : start] + token.string[end : end + 1]
        in_a_name = mark[0] == "_" and len(around) == 2 and around.isalnum() and around.isascii()
        if around.isspace() or in_a_name:
            self._text.append(mark)
        else:
            self._markup.append(mark.replace("_", "*"))

    def _break(self) -> None:
        text = html.unescape("".join(self._text)).strip()
        self._text, self._in_heading, self._in_quote = [], False, False
        if any(map(str.isalnum, text)):
            self._found.append(Paragraph(text, tuple(self._links), tuple(self._markup)))
            self._links, self._markup = [], []
