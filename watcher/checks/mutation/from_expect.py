"""Defects derived from `expect`: one aimed at each check that it states."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from watcher.base.templates import Unusable, render
from watcher.base.text import clip, shown
from watcher.base.time import spoken
from watcher.checks.expect import Expect, Finding, examine, holds
from watcher.checks.faithful.compare import CHECKS, Faithful
from watcher.checks.matchers import ABOUT_NODES, Operators
from watcher.checks.mutation.corruptions import corruptions
from watcher.checks.mutation.counterexamples import WRONG, edge_values, other_values, satisfying
from watcher.checks.mutation.defect import (
    Defect,
    E,
    Subject,
    each_page,
    with_body,
    with_reply,
    without_reply,
)
from watcher.checks.mutation.json_edits import (
    GONE,
    as_body,
    nodes,
    path_of,
    shortened,
    with_node,
    with_planted_node,
    without_nodes,
)
from watcher.checks.mutation.media import flawed_media
from watcher.checks.mutation.narrowing import PathTree
from watcher.checks.selectors import select
from watcher.model.evidence import NOT_JSON, Reply, Visit
from watcher.model.reasons import Reason

Tries = Iterable[tuple[str, Visit]]
"""What was done to a visit, and the result."""

_STATUSES = (500, 404, 401, 302, 200, 204, *range(200, 600))
_SCHEMA_NODES = 60
_LARGE = 20_000
_OF_EACH_TYPE: tuple[Any, ...] = (None, WRONG, [WRONG], 1, {})


def is_rejection(finding: Finding) -> bool:
    """Whether a check was evaluated, and said no."""
    if not finding.fault or not finding.check or finding.fault.reason == Reason.PROBE_ERROR:
        return False
    return finding.applied


def request_defects(
    subject: Subject[E], error: Reply, *, basic: bool = True
) -> Iterator[Defect[E]]:
    """What can go wrong with any request, and then what its `expect` is about."""
    visit, expect = subject.visit, subject.expect
    yield subject.defect("no reply", without_reply(visit), basic=True)
    if error.is_error:
        erring = with_reply(visit, error)
        yield subject.defect("an error in reply", erring, basic=basic and not expect.is_error)
    elif not expect.status or expect.accepts(500):
        failed = _with_status(visit, 500)
        yield subject.defect("status 500", failed, basic=basic and not expect.status)
    yield from output_defects(subject)
    if visit.replies[-1].body.strip() and visit.replies[-1].ok:
        page = with_body(visit, "<html><body>Something went wrong</body></html>")
        yield subject.defect("an error page in place of the body", page)


def output_defects(subject: Subject[E], empty: str | None = "an empty body") -> Iterator[Defect[E]]:
    """One defect for each check that the subject's `expect` states."""
    visit, stated = subject.visit, subject.stated
    if status := stated("status"):
        statuses = ((f"status {code}", _with_status(visit, code)) for code in _STATUSES)
        yield _aimed(subject, "status", {"status": status}, statuses)
    if (erring := stated("is_error")) is not None:
        flipped = each_page(visit, partial(replace, is_error=not erring))
        what = "the call succeeds" if erring else "the result is marked as an error"
        yield _aimed(subject, "is_error", {"is_error": erring}, [(what, flipped)])
    if limit := stated("within"):
        yield _aimed(subject, "within", {"within": limit}, [_slow(visit, limit)])
    if least := stated("tls_valid_for"):
        yield _aimed(subject, "tls_valid_for", {"tls_valid_for": least}, [_expiring(visit, least)])
    for name, matcher in (stated("headers") or {}).items():
        yield from _header(subject, name, matcher)
    if matcher := stated("text"):
        yield from _text(subject, matcher)
    tree = PathTree(paths := stated("json_") or {})
    for path, matcher in paths.items():
        yield from _json(subject, path, matcher, tree)
    if (schema := stated("schema_")) is not None:
        yield from _schema(subject, schema)
    if media := stated("media"):
        for check, tries in flawed_media(media, visit.replies[-1].body):
            visits = ((what, with_body(visit, data)) for what, data in tries)
            yield _aimed(subject, check, {"media": media}, visits, exact=True)
    if faithful := stated("faithful"):
        yield from _faithful(subject, faithful)
    if empty and visit.replies[-1].body.strip() and visit.replies[-1].ok:
        yield subject.defect(empty, with_body(visit, b""))


def _aimed(
    subject: Subject[E], check: str, alone: dict[str, Any], tries: Tries, *, exact: bool = False
) -> Defect[E]:
    """The first try that the check rejects when it stands alone; failing that, the first."""
    expect, aim = Expect.model_construct(**alone), subject.label + check
    first = None
    for what, visit in tries:
        first = first or (what, visit)
        findings = filter(is_rejection, examine(expect, visit, any_status=True))
        if any(not exact or (each.check and each.check.name == aim) for each in findings):
            return subject.defect(what, visit, aim)
    if first is None:
        return Defect(f"{aim} gives nothing to damage", None, aim, accepted=True)
    return subject.defect(*first, aim, accepted=True)


def _with_status(visit: Visit, status: int) -> Visit:
    return each_page(visit, partial(replace, status=status))


def _slow(visit: Visit, limit: float) -> tuple[str, Visit]:
    *earlier, last = (replace(each, stalled_seconds=0.0) for each in visit.exchanges)
    last = replace(last, ended=last.began + 1.1 * limit)
    return f"it takes {spoken(1.1 * limit)}", replace(visit, exchanges=(*earlier, last))


def _expiring(visit: Visit, least: float) -> tuple[str, Visit]:
    exchanges = tuple(
        replace(each, certificate=replace(c, expires_at=c.seen_at + least / 2))
        if (c := each.certificate)
        else each
        for each in visit.exchanges
    )
    return f"the certificate expires in {spoken(least / 2)}", replace(visit, exchanges=exchanges)


def _matched(
    subject: Subject[E],
    check: str,
    matcher: Operators,
    alone: Callable[[Operators], dict[str, Any]],
    other_values: Callable[[Operators], Tries],
    other_nodes: Tries,
) -> Iterator[Defect[E]]:
    """One defect for each operator. A lost node fails them all, so it proves none of them."""
    operators = {name: operand for name, operand in matcher.given() if name not in ABOUT_NODES}
    for name, operand in operators.items():
        one = Operators.model_construct(**{name: operand}, allow_empty=True)
        found = _aimed(subject, check, alone(one), other_values(one))
        if found.accepted and len(operators) > 1:
            yield Defect(f"{subject.label}{check}: no value was found that fails `{name}`", None)
        yield found
    if not operators:
        yield _aimed(subject, check, alone(matcher), other_nodes)
    elif not matcher.allow_empty:
        for what, visit in list(other_nodes)[:1]:
            aim = subject.label + check if "count" in matcher.model_fields_set else None
            yield subject.defect(what, visit, aim)


def _header(subject: Subject[E], name: str, matcher: Operators) -> Iterator[Defect[E]]:
    visit, check = subject.visit, f"header {name}"
    seen = visit.replies[-1].header(name)
    spellings = [each for each in subject.expect.headers if each.lower() == name.lower()]
    subject = subject.with_only("headers", spellings)

    def sent(value: str | None) -> tuple[str, Visit]:
        def change(reply: Reply) -> Reply:
            others = tuple(pair for pair in reply.headers if pair[0] != name.lower())
            own = () if value is None else ((name.lower(), value),)
            return replace(reply, headers=others + own)

        what = "missing" if value is None else _brief(value)
        return f"{check} is {what}", each_page(visit, change)

    def tries(one: Operators) -> Tries:
        return map(sent, edge_values(one, seen or "", visit.values, text=True))

    other = sent(WRONG if seen is None else None)
    yield from _matched(subject, check, matcher, lambda m: {"headers": {name: m}}, tries, [other])


def _text(subject: Subject[E], matcher: Operators) -> Iterator[Defect[E]]:
    visit = subject.visit
    seen = "\n".join(reply.text for reply in visit.replies)

    def tries(one: Operators) -> Tries:
        for text in edge_values(one, seen, visit.values, text=True):
            yield f"the text {_difference(seen, text)}", with_body(visit, text)

    yield from _matched(subject, "text", matcher, lambda one: {"text": one}, tries, [])


def _difference(old: str, new: str) -> str:
    if old and new.startswith(old) and new != old:
        return f"gains {_brief(new[len(old) :].strip())}"
    if len(new) > 40 and len(new) < len(old):
        return f"loses {len(old) - len(new)} characters"
    return f"is {_brief(new)}"


def _brief(value: object) -> str:
    return clip(shown(value), 40)


def _edited(visit: Visit, edit: Callable[[Any], Any]) -> Visit:
    def change(reply: Reply) -> Reply:
        if reply.json is NOT_JSON or (document := edit(reply.json)) is reply.json:
            return reply
        body = b"" if document is GONE else as_body(document)
        if reply.structured is None:
            return replace(reply, body=body)
        return replace(reply, structured=body)

    return each_page(visit, change)


def _json(
    subject: Subject[E], path: str, matcher: Operators, tree: PathTree
) -> Iterator[Defect[E]]:
    visit, values = subject.visit, subject.visit.values
    check = render(path, values)
    found = [node for reply in visit.replies for _, node in select(path, reply.json, values)]
    if found:
        subject = subject.with_only("json_", tree.reached_by_editing(path))
    elif len(visit.replies) == 1:
        subject = subject.with_only("json_", tree.reached_by_planting(path, visit.replies[0].json))

    def put(value: Any, document: Any) -> Any:
        if not found:
            return with_planted_node(document, path, value, values)
        places = select(path, document, values)
        return with_node(document, places[0][0], value) if places else document

    def emptied(document: Any) -> Any:
        return without_nodes(document, [place for place, _ in select(path, document, values)])

    def tries(one: Operators) -> Tries:
        for like in found[:1] or satisfying(one):
            for value in edge_values(one, like, values):
                if found or type(value) is type(like) or "not_equals" in one.model_fields_set:
                    yield f"{check} is {_brief(value)}", _edited(visit, partial(put, value))
            if not found and one.model_fields_set & {"matches", "min_length"}:
                return  # a value of another type would fail even `matches: ".*"`

    what, edit = ("is missing", emptied) if found else ("appears", partial(put, WRONG))
    others = [(f"{check} {what}", _edited(visit, edit))]
    yield from _matched(subject, check, matcher, lambda one: {"json_": {path: one}}, tries, others)


def _schema(subject: Subject[E], schema: dict[str, Any]) -> Iterator[Defect[E]]:
    visit, last = subject.visit, subject.visit.replies[-1]
    if len(last.body) > _LARGE:  # it is validated again for each of hundreds of tries
        short = _edited(with_reply(visit, last), shortened)
        if holds(Expect.model_construct(schema_=schema), short, any_status=True):
            last = short.replies[-1]
    every = nodes(last.json, _SCHEMA_NODES)
    every = [*every[1:], every[0]]

    def tried(edits: Iterable[tuple[Any, Any]]) -> Tries:
        for place, value in edits:
            what = "missing" if value is GONE else _brief(value)
            document = with_node(last.json, place, value)
            edited = _edited(with_reply(visit, last), lambda _: document)  # noqa: B023
            yield f"{path_of(place)} is {what}", edited

    extended = [(place, node | {WRONG: 1}) for place, node in every if isinstance(node, dict)]
    sorts = (
        ((place, GONE) for place, _ in every if place),
        ((place, other) for place, _ in every for other in _OF_EACH_TYPE),
        chain(((place, other) for place, node in every for other in other_values(node)), extended),
    )
    found = [_aimed(subject, "schema", {"schema_": schema}, tried(edits)) for edits in sorts]
    yield from [each for each in found if not each.accepted] or found[1:2]


def _faithful(subject: Subject[E], settings: Faithful) -> Iterator[Defect[E]]:
    visit, values, last = subject.visit, subject.visit.values, subject.visit.replies[-1]
    text = "\n".join(reply.text for reply in visit.replies)
    put: Callable[[str], Visit] = partial(with_body, visit)
    if settings.output:
        page = next((r for r in visit.replies if select(settings.output, r.json, values)), last)
        place, text = select(settings.output, page.json, values)[0]

        def put(new: str) -> Visit:
            return _edited(with_reply(visit, page), lambda old: with_node(old, place, new))

    for name in (name for name in CHECKS if getattr(settings, name)):
        with suppress(Unusable):
            tries = ((what, put(new)) for what, new in corruptions(name, settings, text, values))
            found = _aimed(subject, f"faithful {name}", {"faithful": settings}, tries, exact=True)
            # A check that is merely on by default may have nothing to compare in this source.
            unasked = found.accepted and name not in settings.model_fields_set
            yield replace(found, aim=None) if unasked else found
