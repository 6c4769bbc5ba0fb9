"""Part of migration 0011: each stored incident gets the events that add up to its state.

Releases up to format 0010 stored only the state, and no names. This works on plain JSON, so that
later changes to the classes cannot change what it does.
"""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

_Json = dict[str, Any]
_AT_ONCE = 500
_NOBODY_NAMED = {"name": "someone whose name was not recorded"}
_COUNTS = ("history", "intermittent", "symptoms", "unannounced", "drifts")
_AS_IT_OPENED = (
    *("probe", "kind", "severity", "reason", "layer", "first_summary", "found_by", "run_id"),
    *("last_good_at", "first_bad_at", "exact", "detected_at", "promise", "sending", "changes"),
    *("other_changes", "resolving_run_id"),  # when these were added was not stored
)
_UNKNOWN_SERVICE = "a destination whose name was not stored"


def convert_incidents(connection: sa.Connection) -> None:
    incidents = sa.table("incidents", sa.column("id"), sa.column("incident"))
    names = ("at", "incident", "probe", "kind", "is_action", "event")
    events = sa.table("events", *map(sa.column, names))
    batch = sa.select(incidents).order_by(incidents.c.id).limit(_AT_ONCE)
    rewrite = sa.update(incidents).where(incidents.c.id == sa.bindparam("number"))
    last_id = 0
    while rows := connection.execute(batch.where(incidents.c.id > last_id)).all():
        states = {number: _state(json.loads(stored)) for number, stored in rows}
        rewritten = [{"number": n, "incident": json.dumps(state)} for n, state in states.items()]
        connection.execute(rewrite, rewritten)
        added = [
            {
                "at": event["at"],
                "incident": number,
                "probe": state.get("probe"),
                "kind": event["kind"],
                "is_action": False,  # The audit log begins now, since names were not stored.
                "event": json.dumps(event),
            }
            for number, state in states.items()
            for event in _timeline(state)
        ]
        connection.execute(sa.insert(events), added)
        last_id = rows[-1].id


def _state(old: _Json) -> _Json:
    state = {key: value for key, value in old.items() if key not in _COUNTS}
    state["counts"] = {key: old[key] for key in _COUNTS if key in old}
    state["first_summary"] = state.pop("summary")
    ticket, earlier = state.pop("ticket", None), state.pop("earlier_tickets", [])
    state["tickets"] = [*earlier, ticket] if ticket else []
    in_force = [old["acknowledged_at"]] if old.get("acknowledged_at") else []
    state["acknowledgements"] = sorted({*old.get("acknowledgements", ()), *in_force})
    state["acknowledged_by"] = _NOBODY_NAMED if in_force else None
    state["notes"] = [note | _author_of(note) for note in old.get("notes", ())]
    state["alerts"] = _alerts(old)
    return state


def _author_of(note: _Json) -> _Json:
    return {} if note["text"].startswith("By `classify`, ") else {"by": _NOBODY_NAMED}


def _alerts(old: _Json) -> list[_Json]:
    """Number the alerts, and give each what it used to borrow from its incident."""
    alerts = [dict(alert) for alert in old.get("alerts", ())]
    if not alerts and old.get("reason"):  # format 0008 stored none
        first = {key: old.get(key) for key in ("reason", "summary", "run_id")}
        alerts = [first | {"opened_at": old["detected_at"]}]
    by_age = sorted(alerts, key=lambda alert: alert["opened_at"])
    # A reopening used to overwrite the first alert, which then has only its number left.
    is_first_lost = bool(by_age) and by_age[0]["opened_at"] > old["detected_at"]
    for number, alert in enumerate(by_age, 2 if is_first_lost else 1):
        alert["number"] = number
        if alert.get("closed_at") is None:
            alert["closed_at"] = old.get("resolved_at")
    openings = [alert for alert in by_age if alert.get("occasion", "opened") == "opened"]
    for alert in openings:
        starts = (episode["began_at"] for episode in old.get("history", {}).get("episodes", ()))
        returns = [at for at in starts if old["detected_at"] < at <= alert["opened_at"]]
        alert["began_at"] = max(returns, default=old["first_bad_at"])
        alert["last_good_at"] = None if returns else old.get("last_good_at")
    if openings:
        openings[-1]["changes"] = old.get("changes", [])
    if earlier := [
        alert for alert in by_age if alert["opened_at"] <= (old.get("notified_at") or 0)
    ]:
        earlier[-1]["delivered_to"] = [_UNKNOWN_SERVICE]
    return alerts


def _timeline(state: _Json) -> list[_Json]:
    facts = {key: state[key] for key in _AS_IT_OPENED if key in state}
    opened = {"kind": "opened", "at": state["detected_at"], "incident": facts}
    if state.get("found_by") == "person":
        opened["by"] = _NOBODY_NAMED
    later = [*_alert_events(state), *_events_by_people(state), *_episodes(state)]
    if state.get("resolved_at") is not None:
        resolver, run_id = state.get("resolved_by") or "probe", state.get("resolving_run_id")
        by = {"by": _NOBODY_NAMED} if resolver in ("person", "accept") else {}
        resolved = {"kind": "resolved", "at": state["resolved_at"], "resolver": resolver}
        later.append(resolved | {"run_id": run_id} | by)
    return [opened, *sorted(later, key=lambda event: event["at"])]


def _alert_events(state: _Json) -> Iterator[_Json]:
    alerts = sorted(state["alerts"], key=lambda alert: alert["number"])
    for alert in alerts:
        is_known = (state.get("acknowledged_at") or alert["opened_at"]) < alert["opened_at"]
        raised = alert | {"closed_at": None, "delivered_to": []}
        yield {"kind": "alerted", "at": alert["opened_at"], "alert": raised, "is_known": is_known}
        if alert["closed_at"] in (None, state.get("resolved_at")):
            continue
        if alert.get("occasion", "opened") == "opened":
            yield {"kind": "resolved", "at": alert["closed_at"], "resolver": "probe"}
        else:
            yield {
                "kind": "alert_closed",
                "at": alert["closed_at"],
                "alert_number": alert["number"],
            }
    if (at := state.get("notified_at")) is not None:
        number = next((alert["number"] for alert in alerts if alert.get("delivered_to")), 1)
        yield {"kind": "delivered", "at": at, "to": _UNKNOWN_SERVICE, "alert_number": number}


def _events_by_people(state: _Json) -> Iterator[_Json]:
    for at in state["acknowledgements"]:
        yield {"kind": "acknowledged", "at": at, "by": _NOBODY_NAMED}
    for note in state["notes"]:
        yield {"kind": "noted"} | note
    # When a ticket or a cause was added was not stored, so it goes with the last note.
    at = max((note["at"] for note in state["notes"]), default=state["detected_at"])
    noted = {"kind": "noted", "at": at, "by": _NOBODY_NAMED}
    yield from (noted | {"ticket": ticket} for ticket in state["tickets"])
    if state.get("cause_layer"):
        yield noted | {"cause_layer": state["cause_layer"]}


def _episodes(state: _Json) -> Iterator[_Json]:
    """Yield an event for each listed episode that began while the incident was open."""
    history = state["counts"].get("history", {})
    episodes = history.get("episodes", [])
    reopenings = {alert.get("began_at") for alert in state["alerts"]}
    for number, episode in enumerate(episodes, history.get("count", 0) - len(episodes) + 1):
        if episode["began_at"] > state["detected_at"] and episode["began_at"] not in reopenings:
            yield {"kind": "episode", "at": episode["began_at"], "number": number}
