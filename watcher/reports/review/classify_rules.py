"""The `classify` rule that would name a group of unclassified failures, as YAML to paste."""

import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from watcher.base.templates import protect
from watcher.base.text import CUT, printable, shown
from watcher.checks.classify import Rule, rule_for
from watcher.checks.expect import Expect
from watcher.config.variables import escaped
from watcher.model.evidence import Reply
from watcher.model.reasons import LAYER_OF, Layer, Reason
from watcher.model.verdict import Fault
from watcher.reports.review.failure_groups import ANY, FailureKey, generalised

_TELLING = 6
"""Letters that a phrase needs, to be more than punctuation that any reply has."""
_COMPARED = 200
"""Characters at the start of a reply that a message holds, and so a group has in common."""
_PLAIN = re.compile(r"[A-Za-z][A-Za-z ,_-]*[A-Za-z]")
When = dict[str, Any]


@dataclass(frozen=True)
class RuleOffer:
    rule: str | None
    checked: bool
    """It was tried on stored evidence, and fitted."""
    advice: str


def offer_rule(key: FailureKey, others: Collection[FailureKey], example: Fault | None) -> RuleOffer:
    """`example` is one of the group's faults, with its visit; None if none could be had."""
    rivals = [each.words for each in others if each != key and key.status in (None, each.status)]
    paste = "Choose its name and layer, and paste it at the end of the config."
    if example and example.visit and (reply := example.visit.reply):
        pieces = _pieces(key, reply)
        for when in _conditions(key, reply, pieces, rivals):
            if _fits(when, example):
                return RuleOffer(_as_yaml(key, when, pieces), True, paste)
    if key.reason == Reason.MEDIA_MISSING:
        return RuleOffer(None, False, "Add its words to the probe's `unavailable_phrases`.")
    if example:
        look = "Open the run, and look at its evidence."
        return RuleOffer(None, False, f"No rule could tell this reply from others. {look}")
    if key.status and key.status >= 300 and not rivals:
        untried = f"{paste} With no evidence to go by, it names the status alone, and is untried."
        return RuleOffer(_as_yaml(key, {"status": key.status}, []), False, untried)
    return RuleOffer(None, False, "No rule: its evidence is gone, or its probe has changed since.")


def naming_rule(key: FailureKey, example: Fault | None, rules: Sequence[Rule]) -> Rule | None:
    """The rule that would name a group now. Without an example, only its status can tell."""
    if example:
        return rule_for(example, rules)
    status_alone = Expect.model_validate({"status": key.status}) if key.status else None
    return next((rule for rule in rules if rule.when == status_alone), None)


def _location(reply: Reply) -> str | None:
    return reply.header("location") if 300 <= reply.status < 400 else None


def _is_about_the_whole(key: FailureKey, reply: Reply) -> bool:
    """Whether the reply failed as such, and not for something that its kind found in it."""
    return bool(key.status) or reply.is_error


def _pieces(key: FailureKey, reply: Reply) -> list[str]:
    """The text of the reply that the whole group has, between the parts that vary."""
    if location := _location(reply):
        return generalised(location.partition("?")[0][:_COMPARED]).split(ANY)
    if not _is_about_the_whole(key, reply):
        # The reply may be JSON or HTML, which spells anything but plain words otherwise.
        return [each for each in _PLAIN.findall(key.words) if each in reply.text]
    text = reply.text.strip()
    words = generalised(text[:_COMPARED])
    return (words[:100] + ANY if shown(text).endswith(CUT) else words).split(ANY)


def _conditions(
    key: FailureKey, reply: Reply, pieces: list[str], rivals: list[str]
) -> Iterator[When]:
    """The easiest to read comes first. None fits another group."""
    sort: When = {"status": reply.status} if key.reason == Reason.UNEXPECTED_STATUS else {}
    sort |= {"is_error": True} if reply.is_error else {}
    for phrase in sorted(map(str.strip, pieces), key=len, reverse=True):
        quoted = shown(phrase)[1:-1]
        if sum(map(str.isalpha, phrase)) >= _TELLING and not any(quoted in r for r in rivals):
            yield sort | _about(reply, {"contains": protect(phrase)})
    if sort and not _location(reply) and not reply.text.strip():
        yield sort | {"text": {"not_matches": r"\S"}}
    elif _location(reply) or _is_about_the_whole(key, reply):
        literal = [re.escape(each).replace("\\ ", " ") for each in pieces]
        varying = ".*" if len(pieces) < 4 else r"[\w-]+"  # many of `.*` could take for ever
        whole = varying.join(literal if pieces[-1] else literal[:-1])
        end = r"\s*$" if pieces[-1] and not _location(reply) else ""
        if whole:
            yield sort | _about(reply, {"matches": rf"(?s)^\s*{whole}{end}"})
    if "status" in sort and reply.status >= 300 and not rivals:
        yield sort


def _about(reply: Reply, matcher: When) -> When:
    return {"headers": {"location": matcher}} if _location(reply) else {"text": matcher}


def _fits(when: When, example: Fault) -> bool:
    rule = Rule.model_validate({"reason": "tried", "layer": Layer.SERVICE, "when": when})
    return rule_for(example, [rule]) is not None


def _as_yaml(key: FailureKey, when: When, pieces: list[str]) -> str:
    reason, layer = _guess_name(key.reason, when.get("status"), pieces)
    # A document of its own adds to the config's rules, where a second key would be refused.
    lines = ["---", "classify:", f"  - reason: {reason}", f"    layer: {layer}", "    when:"]
    return "\n".join([*lines, *(f"      {k}: {_flow(v)}" for k, v in escaped(when).items()), ""])


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    plain = printable(value) == value
    style = "'" if plain else '"'
    return yaml.safe_dump(value, default_style=style, width=math.inf, allow_unicode=plain).strip()


def _guess_name(reason: str, status: int | None, pieces: list[str]) -> tuple[str, Layer]:
    if reason == Reason.MEDIA_MISSING:
        return Reason.MEDIA_UNAVAILABLE.value, Layer.MODEL
    said = re.sub(r'<[^>]*>|"\w+"\s*:', " ", " ".join(pieces))
    words = re.findall(r"\b[a-z]{3,15}\b", said.lower())[:3]
    name = "_".join(words)
    if len(words) < 2 or name in LAYER_OF:
        name = "_".join([*words, "status", str(status)] if status else [*words, "reply"])
    return name, Layer.CONTRACT if status and status < 500 else Layer.SERVICE
