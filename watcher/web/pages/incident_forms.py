"""What the forms on an incident's page do: acknowledge, resolve, note, correct and withdraw."""

import time

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.base.fields import suggest
from watcher.monitoring.entries import CorrectionEntry, NoteEntry
from watcher.monitoring.handling import CannotBeDone, check_nothing_is_new
from watcher.monitoring.incidents import Incident
from watcher.monitoring.people import Actor
from watcher.monitoring.timeline import CORRECTABLE
from watcher.store import incidents
from watcher.web.api import backend_of
from watcher.web.callers import actor_of, require_rights_over
from watcher.web.entries import valid_entry
from watcher.web.pages.exhibits import key_of
from watcher.web.pages.forms import Form, Refused

_DOUBLE_CLICK_SECONDS = 5.0


def holder_key(incident: Incident) -> str:
    """Return a text that changes whenever someone takes the incident."""
    return repr(max(incident.acknowledgements, default=0.0))


def _check_no_one_has_taken_it(incident: Incident, form: Form, by: Actor) -> None:
    """A person who saw that no one had the incident did not mean to overrule someone."""
    holder = incident.acknowledged_by
    if holder not in (None, by) and form.holder not in (None, holder_key(incident)):
        raise CannotBeDone(
            f"{holder} has taken this incident since you looked at it; "
            "ask them, or try again if you are sure"
        )


async def handle(request: Request, form: Form, number: int, action: str) -> str | Refused:
    """Acknowledge, resolve or add a note. All three save what was typed into the note's form."""
    backend, by, entry = backend_of(request), actor_of(request), None
    try:
        if form.typed or action == "note":
            entry = valid_entry(backend, NoteEntry, form.typed)
    except HTTPException as error:
        return Refused("note", error.detail, form.typed)

    def write(connection: Connection) -> str:
        now, incident = time.time(), incidents.get(connection, number)
        if action != "note":
            check_nothing_is_new(incident, form.news_count)
            _check_no_one_has_taken_it(incident, form, by)
        if entry and (new := _not_yet_saved(entry, incident, form, by)):
            incidents.note(connection, number, new, by, now)
        if action == "note":
            return action
        act = incidents.acknowledge if action == "ack" else incidents.resolve
        is_resolved = act(connection, number, by, now).resolved_at is not None
        done = "ack_closed" if action == "ack" and is_resolved else action
        return f"{done}_note" if entry else done

    try:
        return await backend.store.write(write)
    except CannotBeDone as error:
        return Refused.out_of_date("note", str(error), form.typed)


def _not_yet_saved(entry: NoteEntry, incident: Incident, form: Form, by: Actor) -> NoteEntry | None:
    """Return the parts of a note that an earlier sending of the same form has not saved."""
    recent = [note.text for note in incident.notes if note.at >= form.shown_at and note.by == by]
    parts = {
        "text": None if entry.text in recent else entry.text,
        "ticket": None if entry.ticket == incident.ticket else entry.ticket,
        "cause_layer": None if entry.cause_layer == incident.cause_layer else entry.cause_layer,
    }
    return entry.model_copy(update=parts) if any(parts.values()) else None


async def correct(request: Request, form: Form, incident: Incident, action: str) -> str | Refused:
    """Correct or withdraw a fault that a person recorded. Fields left empty stay as they are."""
    backend, by = backend_of(request), actor_of(request)
    allowed = ["reason", *(CORRECTABLE if action == "correct" else ())]
    fields = {name: form.typed[name].strip() for name in allowed if name in form.typed}

    def write(connection: Connection) -> None:
        new = _with_times_settled(entry, incidents.get(connection, incident.id))
        incidents.correct(connection, incident.id, new, by, time.time())

    try:
        entry = valid_entry(backend, CorrectionEntry, {**fields, "withdraw": action == "withdraw"})
        _check_names(request, entry)
        probe, promise = entry.probe or incident.probe, entry.promise or incident.promise
        require_rights_over(request, probe, promise)
        await backend.store.write(write)
    except HTTPException as error:
        return Refused(action, error.detail, form.typed, error.status_code)
    except CannotBeDone as error:
        return Refused(action, str(error), form.typed)
    return action


def _check_names(request: Request, entry: CorrectionEntry) -> None:
    config = backend_of(request).config
    promises = [promise.name for promise in config.shared.promises]
    for what, name, known in [
        ("probe", entry.probe, list(config.probes)),
        ("promise", entry.promise, promises),
    ]:
        if name and name not in known:
            raise HTTPException(400, f"there is no {what} {name!r}; {suggest(name, known)}")


def _with_times_settled(entry: CorrectionEntry, incident: Incident) -> CorrectionEntry:
    """In a double click, `3 days ago` means two slightly different times. Keep the first."""
    stored = {
        name: getattr(incident, CORRECTABLE[name]) for name in ("began", "detected", "resolved")
    }
    same = {
        name: before
        for name, before in stored.items()
        if before
        and (after := getattr(entry, name))
        and 0 <= after - before < _DOUBLE_CLICK_SECONDS
    }
    return entry.model_copy(update=same)


def tickets_by_key(request: Request, incident: Incident) -> dict[str, str]:
    """Return the tickets by a key that a form can carry, since a ticket may hold a secret."""
    hide = backend_of(request).config.redactor.text
    return {key_of(hide(ticket).encode(errors="replace")): ticket for ticket in incident.tickets}


async def remove_ticket(request: Request, form: Form, number: int) -> str:
    """It is no error if the ticket has been removed meanwhile."""
    by = actor_of(request)

    def write(connection: Connection) -> None:
        tickets = tickets_by_key(request, incidents.get(connection, number))
        if ticket := tickets.get(form.typed.get("ticket", "")):
            entry = CorrectionEntry().model_copy(update={"remove_ticket": ticket})
            incidents.correct(connection, number, entry, by, time.time())

    await backend_of(request).store.write(write)
    return "remove_ticket"
