"""The `classify` rule that would name a group of unclassified failures, as YAML to paste."""

import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

from watcher.base.templates import protect
from watcher.checks.classify import Rule, classify
from watcher.config.variables import escaped
from watcher.model.evidence import Visit
from watcher.model.reasons import LAYER_OF, Layer, Reason
from watcher.model.verdict import Verdict, fault
from watcher.reports.review.failure_groups import FailureKey

_TELLING = 6
"""Letters that a phrase needs, to be more than punctuation that any reply has."""
_PLAIN = re.compile(r"[A-Za-z][A-Za-z ,_-]*[A-Za-z]")
When = dict[str, Any]


@dataclass(frozen=True)
class RuleOffer:
    rule: str | None
    checked: bool
    """It was tried on stored evidence, and fitted."""
    advice: str


def suggest(like: FailureKey, others: Collection[FailureKey], visits: Sequence[Visit]) -> RuleOffer:
    """`visits` are those of one of the group's runs; none if its evidence is gone."""
    rivals = [
        "0".join(each.pieces)
        for each in others
        if each != like and (like.status in (None, each.status)) and each.source != "message"
    ]
    for when in _conditions(like, rivals, visits):
        if not visits or _fits(when, visits):
            advice = "Choose its name and layer, and add it to the config."
            untried = " Its evidence is gone, so the rule has not been tried."
            return RuleOffer(_as_yaml(like, when), bool(visits), advice + untried * (not visits))
    if like.reason == Reason.MEDIA_MISSING:
        return RuleOffer(None, False, "Add its words to the probe's `unavailable_phrases`.")
    advice = "No rule could tell this reply from others. Open the run, and look at its evidence."
    return RuleOffer(None, False, advice)


def _conditions(like: FailureKey, rivals: list[str], visits: Sequence[Visit]) -> Iterator[When]:
    """The easiest to read comes first. None fits another group."""
    sort: When = {"status": like.status} if like.status else {}
    sort |= {"is_error": True} if like.from_tool else {}
    phrases = [each.strip() for each in like.pieces]
    if like.source in ("excerpt", "message"):
        # In the reply they may be JSON or HTML, which spells anything but plain words otherwise.
        phrases = [plain for each in phrases for plain in _PLAIN.findall(each)]
    if like.source == "message" and not visits:
        phrases = []
    for phrase in sorted(phrases, key=len, reverse=True):
        if sum(map(str.isalpha, phrase)) >= _TELLING and not any(phrase in r for r in rivals):
            yield sort | _about(like, {"contains": protect(phrase)})
    if like.source == "body" and like.pieces == ("",):
        yield sort | {"text": {"not_matches": r"\S"}}
    elif like.source in ("body", "location"):
        pieces = [re.escape(each).replace("\\ ", " ") for each in like.pieces]
        varying = ".*" if len(pieces) < 4 else r"[\w-]+"  # many of `.*` could take for ever
        whole = varying.join(pieces if pieces[-1] else pieces[:-1])
        end = r"\s*$" if like.source == "body" and pieces[-1] else ""
        if whole:
            yield sort | _about(like, {"matches": rf"(?s)^\s*{whole}{end}"})
    if like.status and not rivals and not 200 <= like.status < 300:
        yield sort


def _about(like: FailureKey, matcher: When) -> When:
    return {"headers": {"location": matcher}} if like.source == "location" else {"text": matcher}


def _fits(when: When, visits: Sequence[Visit]) -> bool:
    rule = Rule.model_validate({"reason": "tried", "layer": Layer.SERVICE, "when": when})
    faults = tuple(fault(Reason.UNCLASSIFIED, "", replace(each, failure=None)) for each in visits)
    return any(each.reason == "tried" for each in classify(Verdict(faults=faults), [rule]).faults)


def _as_yaml(like: FailureKey, when: When) -> str:
    reason, layer = _name(like)
    lines = ["classify:", f"  - reason: {reason}", f"    layer: {layer}", "    when:"]
    return "\n".join([*lines, *(f"      {k}: {_flow(v)}" for k, v in escaped(when).items()), ""])


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    plain = value.isprintable()
    style = "'" if plain else '"'
    return yaml.safe_dump(value, default_style=style, width=math.inf, allow_unicode=plain).strip()


def _name(like: FailureKey) -> tuple[str, Layer]:
    if like.reason == Reason.MEDIA_MISSING:
        return Reason.MEDIA_UNAVAILABLE.value, Layer.MODEL
    said = re.sub(r'<[^>]*>|"\w+"\s*:', " ", " ".join(like.pieces))
    words = re.findall(r"\b[a-z]{3,15}\b", said.lower())[:3]
    name = "_".join(words)
    if len(words) < 2 or name in LAYER_OF:
        name = "_".join([*words, "status", str(like.status)] if like.status else [*words, "reply"])
    return name, Layer.CONTRACT if like.status and like.status < 500 else Layer.SERVICE
