"""What a search box matches."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

_MOST_TERMS = 8


def terms_of(query: str) -> list[str]:
    """Its words. Double quotes keep spaces within one."""
    words = re.findall(r'(?:"[^"]*"|\S)+', query[:400].lower())
    return [each.replace('"', "") for each in words[:_MOST_TERMS]]


def matches(terms: list[str], name: str, labels: Mapping[str, str], other_text: str = "") -> bool:
    """Return whether every term is a part of the name, a label or the other text.

    A term may also be a glob for the name. One like `key=value` must fit a label as a whole.
    """
    pairs = [f"{key}={value}".lower().replace('"', "") for key, value in labels.items()]
    text = " ".join([name, other_text, *pairs]).lower()

    def is_met(term: str) -> bool:
        if "=" in term:
            is_label = any(term == pair or fnmatchcase(pair, term) for pair in pairs)
            return is_label or term in other_text.lower()
        return term in text or fnmatchcase(name.lower(), term)

    return all(map(is_met, terms))
