"""Readers with `shows: access`, which test that a revoked key or a removed member is locked out.

Their replies say nothing about whose object it is, so they have no part in the clean-up.
"""

from collections.abc import Mapping
from urllib.parse import urlsplit

from watcher.base.fields import Found
from watcher.checks.login_pages import login_page
from watcher.kinds.cycle.script import CycleScript
from watcher.kinds.cycle.steps import CycleStep
from watcher.model.evidence import Purpose, Reply, Visit
from watcher.transports.meaning import Meaning
from watcher.transports.settings import Target


def is_turned_away(reader: CycleStep, visit: Visit) -> bool:
    """Return whether a read was refused because of its credentials, or sent to a login page."""
    reply = visit.replies[0]
    is_denied = reader.meaning(reply) is Meaning.DENIED and not _is_a_rate_limit(reply)
    return is_denied or bool(login_page(visit))


def _is_a_rate_limit(reply: Reply) -> bool:
    """Some APIs, such as GitHub's, answer 403 to a valid key that is used too often."""
    is_used_up = reply.header("x-ratelimit-remaining") == "0"
    return reply.status == 403 and (is_used_up or reply.header("retry-after") is not None)


def led_elsewhere(visit: Visit) -> str | None:
    """Return the URL at which a read ended, if redirects took it to another path."""
    urls = [each.request.url for each in visit.own if each.purpose is not Purpose.RETRIED]
    paths = {urlsplit(url).path.rstrip("/") for url in (urls[0], urls[-1])}
    was_redirected = any(each.purpose is Purpose.REDIRECT for each in visit.own)
    return urls[-1] if was_redirected and len(paths) > 1 else None


def _readers(probe: CycleScript) -> dict[str, CycleStep]:
    return {name: step for name, step in probe.steps.items() if step.shows == "access"}


def access_mistakes(probe: CycleScript) -> Found:
    if not (readers := _readers(probe)):
        return
    steps = dict(probe.all_steps())
    others = (step for step in steps.values() if step not in readers.values())
    used_by_others = {name for step in others for name in step.uses}
    keys = {name for reader in readers.values() for name in reader.uses} - used_by_others
    for place, step in steps.items():
        for name in sorted(keys & step.capture.keys()):
            if not step.capture[name].secret:
                advice = f"write it like {name}: {{json: $.key, secret: true}}"
                problem = f"{name} gives access, so it must not be stored"
                yield (*place, "capture", name), f"{problem}; {advice}"

    captured = {name for step in steps.values() for name in step.capture}
    secrets = {n for step in steps.values() for n, source in step.capture.items() if source.secret}
    for name, reader in readers.items():
        sends_a_key = bool(reader.uses & (secrets | (keys & captured)))
        if why := _whose_credentials(probe, reader, sends_a_key=sends_a_key):
            yield ("steps", name), f"{name} {why}"
        writes = {phase.write for phase in probe.phases if name in phase.readers}
        if "delete" not in writes or not writes & {"create", "update"}:
            advice = "list it both between create and delete, and after delete"
            yield ("order",), f"{name} could not show that access ends; {advice}"


def _whose_credentials(probe: CycleScript, reader: CycleStep, *, sends_a_key: bool) -> str | None:
    """Return why this reader may not be using the access that the cycle grants, or None."""
    member = "give it a `target` with the member's own credentials"
    has_creates_target = (reader.target or probe.target) == (
        probe.steps["create"].target or probe.target
    )
    if has_creates_target and reader.auth:
        return (
            f"would be let in by the credentials that create uses; add `auth: false`, or {member}"
        )
    if has_creates_target and not sends_a_key:
        return f"does not send a key that the cycle captures; use one, or {member}"
    return None


def shared_credentials(probe: CycleScript, targets: Mapping[str, Target | None]) -> Found:
    """Refuse a reader whose own target has the same `auth` as the target of create."""
    admin = targets.get(probe.steps["create"].target or probe.target or "")
    for name, reader in _readers(probe).items():
        member = targets.get(reader.target or probe.target or "")
        if reader.auth and admin and member and admin.auth and admin.auth == member.auth:
            problem = f"{name} would be let in by the credentials that create uses"
            yield ("steps", name, "target"), f"{problem}; give this target the member's own"
