"""The part of `setup` that a sweep needs again, and whose credentials a debt was made with."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from watcher.base.redaction import is_credential_field
from watcher.base.templates import names_in
from watcher.kinds.context import target_of
from watcher.kinds.cycle.script import CycleScript
from watcher.kinds.cycle.steps import SetupStep
from watcher.model.evidence import NOT_JSON, parse_json
from watcher.transports.settings import Step, Target

_PASSWORD = re.compile(r"pass|pwd|client_?secret", re.IGNORECASE)


def is_login(probe: CycleScript, step: SetupStep) -> bool:
    """A write that makes a session, and no object, so that it may be sent again."""
    if step.login is not None:
        return step.login
    if step.is_safe or "marker" in step.needs or not step.transport.logs_in:
        return False
    in_headers = {name for _, each in probe.all_steps() for name in each.envelope_names}
    in_paths = set(names_in([each.path for each in probe.steps.values()]))
    if in_paths & step.capture.keys():
        return False  # it makes a parent
    return bool(in_headers & step.capture.keys()) or _sends_a_credential(_fields_of(step))


def _sends_a_credential(value: Any) -> bool:
    """In a field named like one. What a template fills, such as a CSRF token, is none."""
    if isinstance(value, list):
        return any(map(_sends_a_credential, value))
    return isinstance(value, dict) and any(
        ((is_credential_field(key) or _PASSWORD.search(key)) and not any(names_in(item)))
        or _sends_a_credential(item)
        for key, item in value.items()
    )


def needed_later(probe: CycleScript) -> set[str]:
    """The names that steps use, less those that a sweep gets again by a login or a read."""
    again = (step for step in probe.setup.values() if is_login(probe, step) or step.is_safe)
    renewed = {name for step in again if step.login is not False for name in step.capture}
    places = set(names_in([step.path for step in probe.steps.values()]))
    return {name for _, step in probe.all_steps() for name in step.uses} - (renewed - places)


def account_of(probe: CycleScript, targets: Mapping[str, Target]) -> str:
    """Changes with a user name, a token or a key. No password goes into it, and it is too short
    to confirm a guess at the rest."""
    parts = [_fields_of(step) for step in probe.setup.values() if is_login(probe, step)]
    for _, step in probe.all_steps():
        target = target_of(probe, step, targets)
        parts += map(_taken_apart, step.transport.credentials(step, target))
    texts = {json.dumps(_less_passwords(p), sort_keys=True, default=str) for p in parts if p}
    return hashlib.sha256("\n".join(sorted(texts)).encode()).hexdigest()[:4]


def _fields_of(step: Step) -> Any:
    return _taken_apart({k: v for k, v in step.content.items() if k != step.transport.key})


def _taken_apart(value: Any) -> Any:
    """With each raw `body` as the JSON or the form that it holds."""
    if not isinstance(value, dict):
        return value
    if isinstance(body := value.get("body"), str):
        document = parse_json(body)
        return value | {"body": dict(parse_qsl(body)) if document is NOT_JSON else document}
    return {key: _taken_apart(item) for key, item in value.items()}


def _less_passwords(value: Any) -> Any:
    if isinstance(value, list):
        return [_less_passwords(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {key: _less_passwords(item) for key, item in value.items() if not _PASSWORD.search(key)}
