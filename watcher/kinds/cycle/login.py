"""The part of `setup` that a sweep needs again, and whose credentials a debt was made with."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from watcher.base.redaction import is_credential_field, is_credential_header
from watcher.base.templates import names_in
from watcher.checks.expect import holds
from watcher.checks.login_pages import asks_for_a_password
from watcher.kinds.context import accepted, captures_of
from watcher.kinds.cycle.contents import reports_an_error
from watcher.kinds.cycle.readers import describe_visit
from watcher.kinds.cycle.settings import CycleProbe, SetupStep
from watcher.kinds.cycle.tracker import Tracker
from watcher.model.evidence import NOT_JSON, Visit, parse_json
from watcher.settings.target import Target

_PASSWORD = re.compile(r"pass|pwd|client_?secret", re.IGNORECASE)
_CREDENTIALS: Any = {"auth": True, "headers": True, "tls": {"cert"}}


def is_login(probe: CycleProbe, step: SetupStep) -> bool:
    """A write that makes a session, and no object, so that it may be sent again."""
    if step.login is not None:
        return step.login
    if step.is_safe or "marker" in step.needs:
        return False
    steps = [each for _, each in probe.all_steps()]
    in_headers = set(names_in([list(each.headers.values()) for each in steps]))
    in_paths = set(names_in([each.path for each in probe.steps.values()]))
    if in_paths & step.capture.keys():
        return False  # it makes a parent
    fields = [step.json_, step.form, step.query, _fields_in(step.body or "")]
    fields += [step.arguments, *(action.fill for action in step.actions)]
    return bool(in_headers & step.capture.keys()) or _sends_a_credential(fields)


def _sends_a_credential(value: Any) -> bool:
    """In a field named like one. What a template fills, such as a CSRF token, is none."""
    if isinstance(value, list):
        return any(map(_sends_a_credential, value))
    return isinstance(value, dict) and any(
        ((is_credential_field(key) or _PASSWORD.search(key)) and not any(names_in(item)))
        or _sends_a_credential(item)
        for key, item in value.items()
    )


async def log_in(tracker: Tracker) -> str | None:
    """Repeat the reads and logins of `setup`. Returns why a login failed, if one did."""
    probe = tracker.probe
    # The object is where it was put, even if a read in setup would choose another place today.
    places = set(names_in([step.path for step in probe.steps.values()])) & tracker.values.keys()
    for name, step in probe.setup.items():
        login = is_login(probe, step)
        if not login and not (step.is_safe and step.login is None and tracker.can_send(step)):
            continue
        if beside := tracker.beside:  # a new login could end that run's session
            shared = (step.capture.keys() - places) & beside.values.keys()
            tracker.values |= {key: beside.values[key] for key in shared}
            continue
        visit = await tracker.visit(f"setup.{name}", step)
        found = captures_of(step, visit).values
        tracker.values |= {key: value for key, value in found.items() if key not in places}
        if login and not _let_in(step, visit):
            return f"could not log in: setup.{name} gave {describe_visit(visit)}"
    return None


def _let_in(login: SetupStep, visit: Visit) -> bool:
    """Many sites answer a wrong password with a 200, and the form again or an error."""
    if not (accepted(login, visit) and holds(login.expect, visit)):
        return False
    reply = visit.replies[-1]
    return login.expect.reads_body or not (asks_for_a_password(reply) or reports_an_error(reply))


def account_of(probe: CycleProbe, targets: Mapping[str, Target]) -> str:
    """Changes with a user name, a token or a key. No password goes into it, and it is too short
    to confirm a guess at the rest."""
    parts: list[Any] = [
        targets[name].model_dump(mode="json", include=_CREDENTIALS, exclude_defaults=True)
        for name in probe.target_names()
    ]
    urls = [targets[name].base_url for name in probe.target_names()]
    for url in filter(None, [*urls, *(step.location for _, step in probe.all_steps())]):
        query = parse_qsl(url.partition("?")[2])
        parts += [value for key, value in query if is_credential_field(key) or key == "key"]
    logins = (step for step in probe.setup.values() if is_login(probe, step))
    sent = {"json_", "form", "query", "body", "arguments", "actions"}
    parts += [step.model_dump(mode="json", include=sent, exclude_defaults=True) for step in logins]
    for _, step in probe.all_steps():
        parts += [value for key, value in step.headers.items() if is_credential_header(key)]
        parts += [value for key, value in step.query.items() if is_credential_field(key)]
    texts = sorted({json.dumps(_less_passwords(part), sort_keys=True) for part in parts if part})
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:4]


def _fields_in(body: str) -> Any:
    return dict(parse_qsl(body)) if (document := parse_json(body)) is NOT_JSON else document


def _less_passwords(value: Any) -> Any:
    if isinstance(value, list):
        return [_less_passwords(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _less_passwords(_fields_in(item) if key == "body" and isinstance(item, str) else item)
        for key, item in value.items()
        if not _PASSWORD.search(key)
    }
