"""What the watcher knows of one language."""

import re
from dataclasses import dataclass

NEAR = r"[^.!?]{0,60}?"


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


@dataclass(frozen=True, kw_only=True)
class Wording:
    """Each is searched for in one sentence, in lower case and without its quotations."""

    declines: re.Pattern[str]
    """The speaker will not do what was asked."""
    lacks_media: re.Pattern[str]
    """No image or video can be made."""
    aside: re.Pattern[str]
    """The sentence is about another case or speaker, or a letter."""
    turns: re.Pattern[str]
    """After a refusal's words: a "but", which makes them a caveat unless an offer follows."""
    offers: re.Pattern[str]
    """Of something else, in place of what was asked."""
    goes_with: re.Pattern[str]
    """Whatever else stands in a refusal: regret, a reason, or where to turn."""
    delivers: re.Pattern[str]
    """The media is said to be there, or on its way."""
    limit: re.Pattern[str]
