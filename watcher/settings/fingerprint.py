"""Which settings have changed since a run, from the digests that its evidence is stored with."""

import hashlib
import json
from collections.abc import Collection, Mapping

from watcher.base.redaction import Redactor
from watcher.settings.probe import Probe, step_name


def digests(probe: Probe, redactor: Redactor) -> dict[str, str]:
    """One for each key that is set, and one for what each step asks."""
    settings = probe.model_dump(mode="json", exclude_unset=True)
    for place, step in probe.all_steps():
        asked = step.model_dump(mode="json", include=set(step.request_keys), exclude_defaults=True)
        settings[request_of(step_name(place))] = asked
    texts = {key: json.dumps(value, sort_keys=True) for key, value in settings.items()}
    return {
        key: hashlib.sha256(redactor.text(text).encode()).hexdigest()[:8]
        for key, text in texts.items()
    }


def request_of(step: str) -> str:
    return f"request of {step}"


def changed_keys(then: Mapping[str, str], now: Mapping[str, str]) -> frozenset[str]:
    return frozenset(key for key in {*then, *now} if then.get(key) != now.get(key))


def changed_since_run(changed: Collection[str], *keys: str) -> str | None:
    """Why a run says nothing about today's settings, if one of these keys has changed."""
    found = [f"`{key}`" for key in keys if key in changed]
    return f"the run was made with another {' and '.join(found)}" if found else None
