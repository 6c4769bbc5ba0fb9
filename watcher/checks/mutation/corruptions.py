"""Ways to damage a translation or a rewrite, each aimed at one `faithful` check."""

import re
from collections.abc import Iterator

from watcher.base.templates import Values, render
from watcher.checks.faithful.compare import MAX_CHARACTERS, Faithful
from watcher.checks.faithful.markup import paragraphs

_FILLER = " and so on"
_OUTSIDE_LINKS = r"(<[^<>]*>|\]\([^()]*\)|\S*(?:://|www\.|@)\S*)"


def corruptions(
    check: str, settings: Faithful, text: str, values: Values
) -> Iterator[tuple[str, str]]:
    """What was done, and the result. The first ones are the least likely to trip other checks."""
    match check:
        case "not_empty":
            yield "the output is empty", ""
        case "length_ratio":
            for times in (2, 20, 2000):
                room = min(times * max(len(text), 20), MAX_CHARACTERS - len(text) - 1)
                yield "the output runs on", text.rstrip() + _FILLER * (room // len(_FILLER))
            yield "the output is cut short", text[: len(text) // 4]
            yield "the output is one letter", "a"
        case "links":
            for link in [link for each in paragraphs(text) for link in each.links][:3]:
                yield "a link is changed", text.replace(link, link + "x", 1)
            yield "a link is added", text.rstrip() + " https://example.com/"
        case "numbers":
            parts = re.split(_OUTSIDE_LINKS, text)
            for index in [n for n in range(0, len(parts), 2) if re.search(r"\d", parts[n])][:3]:
                wrong = re.sub(r"\d+", lambda found: found[0] + "7", parts[index], count=1)
                yield "a number is changed", "".join([*parts[:index], wrong, *parts[index + 1 :]])
            yield "a number is added", text.rstrip() + " 9137"
        case "markup":
            yield "markup is lost", re.sub(r"</?(b|i|em|strong|code)>|\*\*", "", text, count=2)
            yield "markup is added", text.rstrip() + " <b></b>"
        case "paragraphs":
            yield "a paragraph is lost", text.strip().rpartition("\n\n")[0] or text
            yield "a paragraph is added", text.rstrip() + "\n\nAnd so on."
        case "glossary":
            for term, forms in settings.glossary.items():
                words = (map(re.escape, render(form, values).split()) for form in forms)
                spelt = "|".join(r"\s+".join(each) for each in words)
                spelt = re.sub("['\u2019]", "['\u2019]", spelt)
                yield f"the term for {term} is replaced", re.sub(spelt, "thing", text, flags=re.I)
        case "not_copied":
            yield "the output is the source", render(settings.source, values)
