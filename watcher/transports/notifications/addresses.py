"""The recipients of a `notify` string: its URLs, and each topic, chat or address of a URL.

A recipient is whatever can fail alone, so that a retry reaches no one who has the message.
"""

import copy
import hashlib
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from watcher.transports.notifications.pagers import pager_of

_BETWEEN_URLS = re.compile(r"(?<![\s,;])([\s,;]+)(?=[a-z0-9]+://)", re.IGNORECASE)
_ONE_REQUEST = ("NotifyDingTalk", "NotifyOpsgenie", "NotifyJira")
"""Plugins that count several targets, which are all named in one message or alert."""


class BadAddress(ValueError):
    """A `notify` string that cannot be used. The text does not quote it."""


@dataclass(frozen=True)
class Recipient:
    """One place at which a message arrives, or fails to."""

    url: str = field(repr=False)
    part: str
    """Tells it from the URL's other recipients, and is empty if there are none."""
    service: str
    """The URL's scheme, for logs and messages."""
    keeps_alerts: bool
    """Whether it takes one message for each alert, by key."""

    @property
    def key(self) -> str:
        """Its name in the store, which must not hold the URL."""
        return _digest(self.url + self.part)


@lru_cache(maxsize=1024)
def recipients(text: str) -> tuple[Recipient, ...]:
    """Everyone whom one or more Apprise URLs name. Raises BadAddress."""
    urls = _urls(text.strip())
    found = []
    for number, url in enumerate(urls, 1):
        which = f"URL {number} of {len(urls)} " if len(urls) > 1 else ""
        if "\n" in url:
            raise BadAddress(f"{which}is followed by a line that is no URL; remove or join it")
        if (service := _instantiate(url)) is None:
            advice = "write an Apprise URL, such as slack://…, mailtos://… or jsons://host/path"
            raise BadAddress(f"{which}names no service that can be notified; {advice}")
        name, keeps_alerts = _settings(url)["schema"], pager_of(service) is not None
        found += [Recipient(url, part, name, keeps_alerts) for part in _parts(url, service)]
    return tuple(dict.fromkeys(found))


def service_for(recipient: Recipient) -> tuple[Any, dict[str, Any]]:
    """A new Apprise plugin that reaches this recipient alone, and what the URL sets in it."""
    service = _instantiate(recipient.url)
    vars(service).update(_parts(recipient.url, service)[recipient.part])
    return service, _settings(recipient.url)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _urls(text: str) -> list[str]:
    """A link in a query, as in `?actions=view, Open, https://…`, belongs to the URL before it."""
    first, *rest = _BETWEEN_URLS.split(text)
    urls = [first]
    for gap, piece in zip(rest[::2], rest[1::2], strict=True):
        is_link = piece.lower().startswith(("http:", "https:")) and _instantiate(piece) is None
        if is_link and "?" in urls[-1] and "\n" not in gap:
            urls[-1] += gap + piece
        else:
            urls.append(piece)
    return urls


def _settings(url: str) -> Any:
    from apprise.plugins import url_to_dict

    return url_to_dict(url)  # type: ignore[no-untyped-call]


def _instantiate(url: str) -> Any:
    import apprise

    logging.getLogger("apprise").propagate = False  # its messages can hold parts of the URL
    # With these it sends on the caller's thread, and not in a small pool that one host can fill.
    asset = apprise.AppriseAsset(async_mode=False, service_timeout=0)
    try:
        return apprise.Apprise.instantiate(url, asset)
    except Exception:  # each of its many plugins parses in its own way
        return None


def _parts(url: str, service: Any) -> dict[str, dict[str, Any]]:
    """For each recipient's `part`, the attributes that narrow the plugin to it."""
    service.retry = 0  # or it multiplies the length
    plugin = type(service).__name__
    copies = [*getattr(service, "cc", ()), *getattr(service, "bcc", ())]
    # A mail server takes or refuses each address by itself, even of one message.
    one_request = len(service) <= 1 and not (copies and plugin == "NotifyEmail")
    if one_request or plugin in _ONE_REQUEST:
        return {"": {}}
    lists = _target_lists(service)
    nobody = {name: _only(held, None, []) for name, held in lists.items()}
    if copies and lists.get("targets"):
        named, to = isinstance(service.targets[0], tuple), service.targets
        direct = {each[1] if named else each for each in to}
        lists["targets"] = to + [(False, a) if named else a for a in copies if a not in direct]
        nobody |= {"cc": set(), "bcc": set()}
    parts = {
        _digest(f"{url} {group} {name} {target!r}"): nobody | {name: _only(held, group, [target])}
        for name, held in lists.items()
        for group, target in _members(held)
    }
    return parts if len(parts) > 1 else {"": {}}


def _target_lists(service: Any) -> dict[str, Any]:
    """The attributes that hold targets, whatever their names.

    A plugin's length is its number of requests, so they are those that make it longer.
    """
    found = {}
    for name, held in vars(service).items():
        for group, target in _members(held):
            trial = copy.copy(service)
            many = [target] * 100_000 if isinstance(held, list | dict) else range(100_000)
            vars(trial)[name] = _only(held, group, many)
            if len(trial) > len(service):
                found[name] = held
            break
    return found


def _members(held: Any) -> Iterator[tuple[Any, Any]]:
    """What a list, a set or a mapping of lists holds, each with its key in the mapping."""
    if isinstance(held, list | set):
        yield from ((None, each) for each in held)
    elif isinstance(held, dict) and all(isinstance(each, list) for each in held.values()):
        yield from ((group, each) for group, members in held.items() for each in members)


def _only(held: Any, group: Any, targets: Any) -> Any:
    """A container of the same shape, with nothing but these targets."""
    if isinstance(held, dict):
        return {each: targets if each == group else [] for each in held}
    return type(held)(targets)
