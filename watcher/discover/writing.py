"""Findings as a commented config. No text can leave the string or the comment that it is put in."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import yaml

from watcher.base.text import clip, printable, storable
from watcher.discover.proposals import Findings, Proposal

_WIDTH = 100
_LONGEST_COMMENT = 1000
_PLAIN = re.compile(r"[A-Za-z_/$][\w./$-]*( [\w./$-]+)*|[0-9]+[smhd]", re.ASCII)
_NOT_TEXT = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
_ALWAYS_BLOCKS = {"targets", "setup", "steps", "teardown"}


def config_text(heading: Iterable[str], targets: Mapping[str, Any], findings: Findings) -> str:
    """It begins a document of its own, so it can be appended to a config."""
    parts = [["---", *_comments(heading)]]
    if targets:
        parts.append([*_block({"targets": targets}, "")])
    for index, proposal in enumerate(findings.proposals):
        parts.append([*([] if index else ["probes:"]), *_probe(proposal)])
    if findings.kept:
        promises = (line for each in findings.kept for line in _item(_promise(each)))
        parts.append(["promises:", *promises])
    for reason, things in findings.skipped.items():
        listed = (f"#   {printable(clip(each))}" for each in things)
        parts.append([*_comments([f"Skipped: {reason}"]), *listed])
    return "\n\n".join("\n".join(part) for part in parts) + "\n"


def _promise(proposal: Proposal) -> dict[str, Any]:
    name = proposal.probe["name"]
    return {"name": name, "text": proposal.promise.replace("${", "$${"), "probes": [name]}


def _probe(proposal: Proposal) -> Iterator[str]:
    yield from _comments(proposal.notes, "  ")
    if proposal.failure:
        yield from _comments([f"Did not pass: {proposal.failure}"], "  ")
    for line in _item(proposal.probe):
        yield f"  # {line[2:]}" if proposal.failure else line


def _comments(texts: Iterable[str], indent: str = "") -> Iterator[str]:
    for text in texts:
        safe, room = printable(clip(text, _LONGEST_COMMENT)), _WIDTH - len(indent) - 2
        lines = textwrap.wrap(safe, room, break_long_words=False, break_on_hyphens=False)
        yield from (f"{indent}# {line}" for line in lines)


def _item(mapping: Mapping[str, Any]) -> Iterator[str]:
    for index, line in enumerate(_block(mapping, "    ")):
        yield line if index else f"  - {line[4:]}"


def _block(mapping: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in mapping.items():
        line = f"{indent}{_inline(key)}: {_inline(value)}"
        if value and isinstance(value, dict) and (len(line) > _WIDTH or key in _ALWAYS_BLOCKS):
            yield f"{indent}{_inline(key)}:"
            yield from _block(value, indent + "  ")
        else:
            yield line


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value) and value.lower() not in _NOT_TEXT:
        return value
    unicode = printable(value) == value
    text = yaml.safe_dump(storable(value), default_style='"', allow_unicode=unicode, width=2**31)
    return text.rstrip("\n")
