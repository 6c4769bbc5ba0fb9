"""Events as people and programs read them: a sentence for each, and its public JSON form."""

from typing import Any, assert_never

from watcher.base.time import clock_time, timestamp
from watcher.monitoring import events
from watcher.monitoring.events import Correction, Event
from watcher.monitoring.incidents import Finder, Occasion, Resolver
from watcher.monitoring.people import actor_record

_WHY_ALERTED = {
    Occasion.OPENED: "The fault came back, so the incident was reopened",
    Occasion.NEW_REASON: "A different failure raised a new alert",
    Occasion.OUTAGE: "Every run now fails, so a new alert was raised",
    Occasion.AGAIN: "It happened again after it was acknowledged, so a new alert was raised",
    Occasion.FURTHER: "More has drifted, so a new alert was raised",
}
_HOW_RESOLVED = {
    Resolver.PROBE: "The probe passed again, so the incident was resolved.",
    Resolver.PERSON: "Resolved the incident.",
    Resolver.CONFIG: "The probe was changed or removed, which ended the incident. "
    "It did not recover.",
    Resolver.ACCEPT: "Accepted the change, which ended the incident. It did not recover.",
}
_SERVICES = {
    **dict.fromkeys(("json", "jsons", "form", "forms", "xml", "xmls"), "a webhook"),
    **dict.fromkeys(("mailto", "mailtos"), "a mail server"),
}
"""The schemes of `notify` URLs that are not the name of a service."""
_CORRECTED_FIELDS = {
    "began": "when it began",
    "detected": "when it was noticed",
    "resolved": "when it was mended",
}


def service_words(service: str) -> str:
    return _SERVICES.get(service, service)


def sentence(event: Event) -> str:
    """Say what happened. If a person did it, the sentence is meant to follow their name."""
    match event:
        case events.Opened(incident=incident) if incident.found_by is Finder.PERSON:
            return f"Recorded a fault: {incident.summary}"
        case events.Opened(incident=incident):
            return f"The probe {incident.probe} found a fault, and the incident was opened."
        case events.Alerted(alert=alert):
            why = _WHY_ALERTED[alert.occasion] if alert.number > 1 else "An alert was raised"
            return f"{why}: {alert.summary}"
        case events.AlertClosed():
            return f"The failure of alert {event.alert_number} has stopped. The incident goes on."
        case events.Delivered():
            return f"Alert {event.alert_number} was delivered to {service_words(event.to)}."
        case events.Acknowledged():
            return "Acknowledged the incident."
        case events.Noted():
            return _noted(event)
        case events.Silenced() if event.until <= event.at:
            return f"Ended the silence whose reason was: {event.reason}"
        case events.Silenced():
            return f"Silenced its alerts until {clock_time(event.until)}: {event.reason}"
        case events.Returned():
            back = f"The fault came back after good runs. It has now begun {event.number} times."
            return f"{back} This time: {event.summary}" if event.summary else back
        case events.Marked(mark=mark):
            return f'The mark "{mark.after}" was set, close to when the fault began.'
        case events.Reclassified():
            return f"A `classify` rule renamed the fault. Its layer is now {event.layer}."
        case events.Resolved():
            return _HOW_RESOLVED[event.resolver]
        case events.Corrected():
            return _corrected(event)
        case events.Action():
            return event.text
    assert_never(event)


def _noted(event: events.Noted) -> str:
    parts = [
        event.cause_layer and f"Found the cause in the layer {event.cause_layer}.",
        event.ticket and f"Added the ticket {event.ticket}.",
        event.text and (f"Wrote a note: {event.text}" if event.by else event.text),
    ]
    return " ".join(filter(None, parts))


def _corrected(event: events.Corrected) -> str:
    parts = [_correction(correction) for correction in event.corrections]
    parts += ["Withdrew the fault, so it counts in no review."] if event.withdrawn else []
    return " ".join([*parts, f"Reason: {event.reason}"] if event.reason else parts)


def _correction(correction: Correction) -> str:
    if correction.field == "remove_ticket":
        return f"Removed the ticket {correction.before}."
    before, after = (
        clock_time(value) if isinstance(value, float) else f'"{value}"' if value else "nothing"
        for value in (correction.before, correction.after)
    )
    what = _CORRECTED_FIELDS.get(correction.field, f"the {correction.field}")
    return f"Corrected {what} from {before} to {after}."


def run_of(event: Event) -> str | None:
    """Return the id of the run whose evidence shows what the event reports."""
    if isinstance(event, events.Alerted):
        return event.alert.run_id
    return (
        event.run_id
        if isinstance(event, events.Resolved | events.Returned | events.Action)
        else None
    )


def kind_of(event: Event) -> str:
    return event.name if isinstance(event, events.Action) else event.kind


def event_record(event: Event) -> dict[str, Any]:
    """Return the public JSON form of an event."""
    kind = kind_of(event)
    own = {"at": timestamp(event.at), "kind": kind, "text": sentence(event), "run": run_of(event)}
    return own | actor_record(event.by)
