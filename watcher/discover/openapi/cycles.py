"""The cycle for each resource of a spec, with the parents that it has to make."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote

from watcher.base.templates import protect
from watcher.discover import bodies
from watcher.discover.bodies import ID_WORDS, MARKER, Builder, Keys, literal
from watcher.discover.candidates import INDEX_LAG, Candidate, Choice, Draft, reach_of
from watcher.discover.names import json_path, probe_name, stem, unused, words
from watcher.discover.openapi import replies
from watcher.discover.openapi.operations import JSON, PARAMETER, Operation, shape_of
from watcher.discover.openapi.resources import Api, Resource, literals
from watcher.discover.proposals import Unsuitable
from watcher.settings.step import RESERVED_NAMES
from watcher.transports.http.request import FORM

MAX_PARENTS = 8
Step = dict[str, Any]


class Catalogue:
    """A candidate for each resource."""

    def __init__(
        self,
        api: Api,
        target: str,
        prefix: str,
        variables: Mapping[str, str],
        choice: Choice,
        taken: Collection[str],
    ) -> None:
        """`prefix` goes before each path. `taken` has the names of the config's probes."""
        self.prefix, self.variables, self._choice = prefix, variables, choice
        self.jobs = replies.job_reads(api)
        self.candidates: dict[Resource, Candidate] = {}
        self.by_shape: dict[str, Resource] = {}
        self.by_noun: dict[tuple[str, ...], Resource] = {}
        self._names: dict[Resource, list[str]] = {}
        used = set(taken)
        for each in api.resources():
            used.add(name := unused(probe_name(target, *each.literals), used))
            draft = partial(self._draft, each)
            noun, id_name = " ".join(each.noun), each.own_parameters[-1]
            self.candidates[each] = Candidate(name, target, noun, id_name, draft)
            short = probe_name(*each.literals)
            self._names[each] = [name, short, each.create.path, each.read.path]
            self.by_shape[each.shape] = each
            self.by_noun.setdefault(each.noun, each)

    def _draft(self, resource: Resource) -> Draft:
        return _Cycle(self).draft(resource)

    def is_wanted(self, resource: Resource) -> bool:
        return self._choice.wants(self._names[resource])

    def check(self, resource: Resource, reach: str | None = None) -> None:
        """Raises Unsuitable unless such an object may be made."""
        create, body = resource.create, resource.create.body
        about = [*literals(create.path), *resource.literals, *words(create.summary)[:1]]
        fields = body.schema.required if body else []
        fields += [n for name in fields if body for n in body.schema.field(name).required]
        reach = reach or reach_of("".join(resource.literals[-1:]), about, fields)
        self._choice.check(self._names[resource], reach)


@dataclass
class _Made:
    """An object that a cycle creates."""

    name: str
    """Of its steps as a parent, and of the capture of its id."""
    create: Step
    body: dict[str, Any]
    id: Keys
    values: list[str] = field(default_factory=list)
    """The placeholders of its own parameters."""


class _Cycle:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._variables = catalogue, catalogue.variables
        self._made: dict[Resource, _Made] = {}
        self._begun: list[Resource] = []
        self._captures = {*RESERVED_NAMES, "id", "job"}
        self._notes: list[str] = []

    def draft(self, resource: Resource) -> Draft:
        guesses = self._catalogue.candidates[resource].guesses
        made = self._make(resource, "id")
        read = self._request(resource.read) | ({"absent": guesses.absent} if guesses.absent else {})
        lists = self._lists(resource)
        update = None if "update" in guesses.dropped else self._update(resource)
        steps = {
            "create": made.create,
            "read": read,
            "list": lists.get("list") and lists["list"] | ({"shows": "marker"} if update else {}),
            "update": update,
            "delete": self._delete(resource),
            "find": lists.get("find"),
        }
        parents = [each for each in self._made if each is not resource]
        sections = {
            "setup": {self._made[each].name: self._made[each].create for each in parents},
            "steps": {name: step for name, step in steps.items() if step},
            "teardown": {
                k: v for each in reversed(parents) for k, v in self._teardown(each).items()
            },
        }
        assert resource.create.body
        about = f"{resource.create}: {resource.create.summary}".removesuffix(": ")
        return Draft(
            {name: section for name, section in sections.items() if section},
            made.id,
            bodies.optional_fields(resource.create.body.schema),
            [about, *self._notes],
            [self._catalogue.candidates[each] for each in parents],
        )

    def _capture_name(self, wanted: str) -> str:
        plain = "_".join(words(wanted))[:40].lstrip("0123456789_") or "parent"
        self._captures.add(name := unused(plain, self._captures, "_"))
        return name

    def _make(self, resource: Resource, name: str) -> _Made:
        self._catalogue.check(resource)
        if resource in self._begun or len(self._begun) > MAX_PARENTS:
            raise Unsuitable(f"its parents need each other, or pass the limit of {MAX_PARENTS}")
        self._begun.append(resource)
        create, guesses = resource.create, self._catalogue.candidates[resource].guesses
        if (wanted := resource.delete.body) and wanted.required:
            raise Unsuitable("its delete needs a body")
        if create.body is None:
            raise Unsuitable("its create has no body that could carry the marker")
        if not create.body.is_sendable:
            raise Unsuitable(f"its body is {create.body.media_type}, and neither JSON nor a form")
        self._make_those_above(resource)
        schema = create.body.schema
        builder = Builder(self._without_own(resource), self._parent_in, guesses.demanded)
        body = builder.create(schema, {keys[-1] for keys in replies.scalars(resource.read.reply)})
        fixed = builder.fixed if not resource.is_named_by_us else []
        if fixed and create.may_update:
            reach = f"an object that has the same {', '.join(fixed)}"
            self._catalogue.check(resource, reach)
        if name != "id":  # much can be put only into a parent that has been initialised
            switches = (n for n, each in schema.properties.items() if each.type == "boolean")
            body |= {protect(n): True for n in switches if {"init", "initialize"} & {*words(n)}}
        job = replies.job_of(self._catalogue.jobs, create) if create.is_deferred else None
        late = replies.made_by_job(resource, job[0].reply) if job else None
        id_at = guesses.id if guesses.id is not None else late
        id_at = replies.id_of(resource, create.reply, body) if id_at is None else id_at
        others = {
            self._capture_name(n): replies.place_of(n, create.reply)
            for n in resource.own_parameters[:-1]
        }
        values = [*(f"{{{{ {n} }}}}" for n in others), f"{{{{ {name} }}}}" if id_at else MARKER]
        made = self._made[resource] = _Made(name, {}, body, id_at, values)
        own = {name: json_path(id_at)} if id_at else {}
        captures = others | ({} if late else own)
        made.create = self._request(create, body) | ({"capture": captures} if captures else {})
        if fixed and create.answers_201:  # a 200 then holds back the update and the delete
            made.create["expect"] = {"status": 201}
        made.create = self._with_done(made.create, create, self._request(resource.read), 200)
        if late and own:
            made.create["done"]["capture"] = own
        return made

    def _without_own(self, resource: Resource) -> dict[str, str]:
        """A value that is given for a parent must not become the new object's own key."""
        own = resource.own_parameters
        return {name: value for name, value in self._variables.items() if name not in own}

    def _make_those_above(self, resource: Resource) -> None:
        path = resource.create.path.rstrip("/")
        path = path.rpartition("/")[0] if resource.is_named_by_us else path
        while names := PARAMETER.findall(path):
            parent = self._catalogue.by_shape.get(shape_of(path))
            if parent and names[-1] not in self._variables:
                self._parent(parent, names[-1])
                return
            path = path.rpartition("/")[0]

    def _parent(self, parent: Resource, parameter: str) -> _Made:
        try:
            return self._made.get(parent) or self._make(
                parent, self._capture_name(" ".join(parent.noun))
            )
        except Unsuitable as reason:
            advice = f"name one that exists with --var {parameter}=…"
            raise Unsuitable(
                f"its parent {parent.read.path} is not made ({reason}); {advice}"
            ) from None

    def _parent_in(self, field_name: str) -> str | None:
        """The placeholder for a field like `folder_id`."""
        *noun, last = stem(field_name) or ("",)
        if last not in ID_WORDS or not (parent := self._catalogue.by_noun.get(tuple(noun))):
            return None
        made = self._parent(parent, field_name)
        if not made.id:
            made.create["capture"] = made.create.get("capture", {}) | {made.name: "$.id"}
        return f"{{{{ {made.name} }}}}"

    def _url(self, path: str, own: Mapping[str, str] | None = None) -> str:
        """Each parameter is that of an object which is made here, or else one that was given."""
        names, shape = PARAMETER.findall(path), f"{shape_of(path)}/"
        values: dict[int, str] = {}
        for resource, made in self._made.items():
            if shape.startswith(f"{resource.shape}/"):
                values |= enumerate(made.values, resource.shape.count("{") - len(made.values))
        for index, name in enumerate(names):
            if own and name in own:
                values[index] = own[name]
            elif index not in values:
                if name not in self._variables:
                    raise Unsuitable(f"its path needs a value: give it with --var {name}=…")
                values[index] = quote(self._variables[name], safe="")
        pieces = PARAMETER.split(self._catalogue.prefix + path)
        pieces[::2] = (quote(each, safe="/:@%+,;=", errors="replace") for each in pieces[::2])
        pieces[1::2] = (values[index] for index in range(len(names)))
        return "".join(pieces)

    def _request(
        self,
        operation: Operation,
        body: dict[str, Any] | None = None,
        own: Mapping[str, str] | None = None,
    ) -> Step:
        step: Step = {} if operation.method == "GET" else {"method": operation.method}
        step["url"] = self._url(operation.path, own)
        for key, place in (("query", "query"), ("headers", "header")):
            if found := self._required(operation, place, own or {}):
                step[key] = found
        if body is None or operation.body is None:
            return step
        sort = operation.body.media_type
        if sort.partition(";")[0] == FORM:
            return step | {"form": dict(bodies.as_form(body))}
        if sort != JSON:
            step["headers"] = step.get("headers", {}) | {"Content-Type": protect(sort)}
        return step | {"json": body}

    def _required(self, operation: Operation, place: str, own: Mapping[str, str]) -> dict[str, Any]:
        """A parameter is never made up: it might widen a delete."""
        found = {}
        for name, each in operation.named(place).items():
            if name in own:
                found[protect(name)] = own[name]
            elif each.required and name.lower() not in ("authorization", "content-type", "accept"):
                only = each.schema.choices if len(each.schema.choices) == 1 else []
                value = self._variables.get(
                    name, each.schema.get("default", next(iter(only), None))
                )
                if not isinstance(value, str | int | float):
                    raise Unsuitable(f"{operation} needs a value: give it with --var {name}=…")
                found[protect(name)] = literal(
                    str(value).lower() if isinstance(value, bool) else value
                )
        return found

    def _with_done(self, step: Step, write: Operation, read: Step, status: int | None) -> Step:
        """`status` is what the object's own read gives once the write has been carried out."""
        if not write.is_deferred:
            return step
        if job := replies.job_of(self._catalogue.jobs, write):
            name = self._capture_name(f"{write.method} job")
            own = dict.fromkeys(PARAMETER.findall(job[0].path), f"{{{{ {name} }}}}")
            done = self._request(job[0], own=own) | replies.outcomes(job[0].reply)
            return step | {"capture": step.get("capture", {}) | {name: job[1]}, "done": done}
        until = {"status": status} if status else {"text": {"contains": bodies.REVISION}}
        return step | {"done": read | {"until": until}}

    def _delete(self, resource: Resource) -> Step:
        step, read = self._request(resource.delete), self._request(resource.read)
        return self._with_done(step, resource.delete, read, 404)

    def _update(self, resource: Resource) -> Step | None:
        update, made = resource.update, self._made[resource]
        with suppress(Unsuitable):
            if update and update.body and update.body.is_sendable:
                builder = Builder(self._without_own(resource), lambda name: made.body.get(name))
                demanded = self._catalogue.candidates[resource].guesses.demanded
                whole = update.method == "PUT" or bool(demanded)
                renames = bool(made.id) and bodies.is_opaque(resource.id_schema)
                if body := builder.update(
                    update.body.schema, made.body, whole=whole, renames=renames
                ):
                    step = self._request(update, body)
                    return self._with_done(step, update, self._request(resource.read), None)
        if update:
            self._notes.append(f"No update step: {update} has no text to change.")
        return None

    def _lists(self, resource: Resource) -> dict[str, Step]:
        """Its `list` and `find`. A list that could grow past its page would fail for no fault."""
        listing, made = resource.listing, self._made[resource]
        found: dict[str, Step] = {}
        with suppress(Unsuitable):
            if listing and (items := replies.items_of(listing.reply)):
                search = replies.search_of(listing)
                find = self._request(listing, own={search: MARKER} if search else None)
                parents = (each for each in self._made if each is not resource)
                is_new = any(shape_of(listing.path).startswith(f"{e.shape}/") for e in parents)
                if made.id:
                    found["find"] = find | {"capture": {made.name: json_path(made.id[-1:], items)}}
                if is_new or not replies.is_paged(listing):
                    found["list"] = self._request(listing)
                elif search:
                    found["list"] = find | INDEX_LAG
                elif made.name == "id":
                    self._notes.append(f"No list step: {listing} has pages, and no search.")
        dropped = self._catalogue.candidates[resource].guesses.dropped
        return {name: step for name, step in found.items() if name not in dropped}

    def _teardown(self, parent: Resource) -> dict[str, Step]:
        guesses = self._catalogue.candidates[parent].guesses
        name, absent = self._made[parent].name, guesses.absent
        find = self._lists(parent).get("find")
        if not find and parent.listing and "find" not in guesses.dropped:
            with suppress(Unsuitable):  # its answer shows that a 404 is the target's own
                find = self._request(parent.listing)
        delete = self._delete(parent) | ({"absent": absent} if absent else {})
        return ({f"find_{name}": find} if find else {}) | {name: delete}
