"""Cycles from the tools of an MCP server that create, get and delete the same thing."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from referencing import Registry, Resource

from watcher.discover import bodies
from watcher.discover.bodies import MARKER, Builder, marked_fields
from watcher.discover.candidates import (
    INDEX_LAG,
    Candidate,
    Choice,
    Draft,
    Guesses,
    likely_ids,
    reach_of,
)
from watcher.discover.names import json_path, probe_name, singular, stem, unused, words
from watcher.discover.proposals import Findings, Unsuitable
from watcher.discover.schemas import Schema, look_up, mapping
from watcher.transports.mcp.tool_list import Tools

_VERBS = {
    **dict.fromkeys(("create", "add", "new", "insert", "make"), "create"),
    **dict.fromkeys(("get", "read", "fetch", "retrieve", "show"), "read"),
    **dict.fromkeys(("list", "search", "find"), "list"),
    **dict.fromkeys(("update", "edit", "patch"), "update"),
    **dict.fromkeys(("delete", "remove", "destroy"), "delete"),
}
_NOT_FOUND = {"is_error": True, "text": {"matches": "(?i)not found|no such|does not exist"}}
_SEARCHES = ("search", "query", "q", "text", "title", "name")


@dataclass(frozen=True)
class Tool:
    name: str
    definition: dict[str, Any]

    def _schema(self, key: str) -> Schema:
        node = mapping(self.definition.get(key))
        return Schema(node, partial(look_up, Registry().with_resource("", Resource.opaque(node))))

    @property
    def takes(self) -> Schema:
        return self._schema("inputSchema")

    @property
    def gives(self) -> Schema:
        return self._schema("outputSchema")

    @property
    def writes(self) -> bool:
        """Whether it says so itself."""
        return mapping(self.definition.get("annotations")).get("readOnlyHint") is False

    def call(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"tool": self.name} | ({"arguments": arguments} if arguments else {})


def candidates_of(
    tools: Tools,
    target: str,
    variables: Mapping[str, str],
    choice: Choice,
    taken: Collection[str],
    findings: Findings,
) -> list[Candidate]:
    things: dict[tuple[str, ...], dict[str, Tool]] = {}
    # `delete_notes` and `get_notes` get a role only where `delete_note` and `get_note` leave one.
    for name in sorted(tools, key=lambda name: tuple(words(name)) != stem(name)):
        said, tool = words(name), Tool(name, tools[name])
        verb = next((word for word in said if word in _VERBS), "")
        noun = tuple(singular(word) for word in said if word not in (verb, "by", "id"))
        role = _VERBS.get(verb, "")
        role = "list" if role == "read" and "read" in things.get(noun, ()) else role
        if not (role in ("read", "list") and tool.writes):
            things.setdefault(noun, {}).setdefault(role, tool)
    found, used, in_cycles = [], set(taken), set()
    for noun, thing in things.items():
        if not thing.keys() >= {"create", "read", "delete"}:
            continue
        in_cycles |= {tool.name for role, tool in thing.items() if role}
        create = thing["create"]
        used.add(name := unused(probe_name(target, *noun), used))
        names = [name, probe_name(*noun), create.name]
        try:
            if not choice.wants(names):
                raise Unsuitable("it is left out by --only")
            choice.check(names, reach_of(" ".join(noun), [], create.takes.required))
            id_name, guesses = _id_name(thing, variables), Guesses()
        except Unsuitable as reason:
            findings.skip(f"{name} ({create.name})", reason)
            continue
        draft = partial(_draft, thing, id_name, variables, guesses)
        found.append(Candidate(name, target, " ".join(noun) or "object", id_name, draft, guesses))
    for name in (name for name in tools if name not in in_cycles):
        findings.skip(name, "it is not among tools that create, get and delete the same thing")
    return found


def _id_name(thing: Mapping[str, Tool], variables: Mapping[str, str]) -> str:
    """The one argument by which the read and the delete name the object."""
    read, delete = thing["read"].takes, thing["delete"].takes
    shared = [name for name in delete.required or delete.properties if name in read.properties]
    own = [name for name in shared if name not in variables] or shared
    if len(own) > 1 and not delete.required:
        own = [keys[0] for keys in likely_ids("id", [(name,) for name in own])][:1]
    if len(own) != 1:
        advice = "give the others with --var" if own else "write its cycle by hand"
        raise Unsuitable(f"its get and its delete do not share exactly one id; {advice}")
    return own[0]


def _draft(
    thing: Mapping[str, Tool], id_name: str, given: Mapping[str, str], guesses: Guesses
) -> Draft:
    variables = {name: value for name, value in given.items() if name != id_name}
    create, id_at = thing["create"], guesses.id
    body = Builder(variables, demanded=guesses.demanded).create(create.takes)
    if id_at is None:
        is_marker = any(keys == (id_name,) for keys, _ in marked_fields(body))
        fields = [(name,) for name in create.gives.properties] or [("id",)]
        id_at = () if is_marker else next(iter(likely_ids(id_name, fields)), ("id",))
    own = {id_name: "{{ id }}" if id_at else MARKER}

    def by_id(tool: Tool) -> dict[str, Any]:
        for name in (name for name in tool.takes.required if name not in {*own, *variables}):
            raise Unsuitable(f"{tool.name} needs a value: give it with --var {name}=…")
        return tool.call(Builder(variables, own.get).required(tool.takes) | own)

    steps = {
        "create": create.call(body) | ({"capture": {"id": json_path(id_at)}} if id_at else {}),
        "read": by_id(thing["read"]) | {"absent": guesses.absent or _NOT_FOUND},
    }
    listing, update, find = thing.get("list"), thing.get("update"), None
    with suppress(Unsuitable):
        fields_of = listing.takes.properties if listing else {}
        if listing and (search := next((name for name in _SEARCHES if name in fields_of), None)):
            call = listing.call(Builder(variables).required(listing.takes) | {search: MARKER})
            steps["list"] = call | INDEX_LAG
            find = call | {"capture": {"id": json_path(id_at[-1:], "$..*")}} if id_at else None
    with suppress(Unsuitable):
        if update and id_name in update.takes.properties and "update" not in guesses.dropped:
            renames = bodies.is_opaque(update.takes.field(id_name))
            builder = Builder(variables, own.get)
            if changed := builder.update(update.takes, body, whole=False, renames=renames):
                steps["update"] = update.call(changed | own)
                steps |= {"list": steps["list"] | {"shows": "marker"}} if "list" in steps else {}
    steps |= {"delete": by_id(thing["delete"])} | ({"find": find} if find else {})
    kept = {name: step for name, step in steps.items() if name not in guesses.dropped}
    return Draft({"steps": kept}, id_at, bodies.optional_fields(create.takes))
