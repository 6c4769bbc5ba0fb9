"""What a search box matches."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

_MOST_TERMS = 8


def terms_of(query: str) -> list[str]:
    """Its words. Double quotes keep spaces within one."""
    words = re.findall(r'(?:"[^"]*"|\S)+', query[:400].lower())
    return [each.replace('"', "") for each in words[:_MOST_TERMS]]


def matches(terms: list[str], name: str, labels: Mapping[str, str], reason: str = "") -> bool:
    """`key=value` is a whole label. Any other term is a part of something, or fits the name."""
    pairs = [f"{key}={value}".lower().replace('"', "") for key, value in labels.items()]
    text = " ".join([name, reason, *pairs]).lower()

    def is_met(term: str) -> bool:
        if "=" in term:
            return any(term == pair or fnmatchcase(pair, term) for pair in pairs)
        return term in text or fnmatchcase(name.lower(), term)

    return all(map(is_met, terms))
