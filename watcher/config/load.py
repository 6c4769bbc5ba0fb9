"""Loading a config. `validate`, start-up and reload all come through here."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from watcher.base.fields import Location, Settings, compact, suggest
from watcher.base.redaction import Redactor
from watcher.base.templates import names_in
from watcher.config import cross_checks, files, matrix, secrets
from watcher.config.loaded import Config, Shared
from watcher.config.own_secrets import FoundSecrets, redactors_for_hashes
from watcher.config.problems import ConfigError, Part, Place, Problem, explain
from watcher.config.variables import ExpansionTooLarge, Variables, escaped
from watcher.config.yaml_reader import MAX_EXPANDED, Map, YamlReader, expanded_size
from watcher.kinds.table import KINDS
from watcher.settings.probe import Defaults, Probe
from watcher.transports.http.connection import Tls
from watcher.transports.http.tls import context_for
from watcher.transports.settings import Target

MAX_PROBES = 50_000
_EXPANDED = f"{MAX_EXPANDED // 10**6} MB, once expanded"
_SCHEDULES = ("every", "cron", "on_calendar")

S = TypeVar("S", bound=Settings)
Contents = Iterable[tuple[Path, bytes]]


def load(
    path: Path, environment: Mapping[str, str] = os.environ, *, needs_probes: bool = True
) -> Config:
    """Load the config in a file or a folder. Raises ConfigError with every problem found."""
    config = load_contents(files.read_files(path), environment)
    if needs_probes and not config.probes:
        message = "there are no probes; add some under `probes:`, or see `watcher init`"
        raise ConfigError([Problem(Place(path, 0 if path.is_dir() else 1), message)])
    return config


def load_contents(contents: Contents, environment: Mapping[str, str]) -> Config:
    """From files that have been read. It may have no probes."""
    return _Loading(environment).load(contents)


def _beyond(part: Part, limit: str) -> ConfigError:
    message = f"this passes the limit of {limit}; split them between watchers"
    return ConfigError([part.problem((), message)])


class _Loading:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._problems: list[Problem] = []
        self._reader = YamlReader(self._problems)
        self._variables = Variables(environment)
        self._secrets, self._secrets_of_defaults = FoundSecrets(), FoundSecrets()
        self._secrets_of_targets: defaultdict[str, FoundSecrets] = defaultdict(FoundSecrets)
        self._secrets_of_probes: dict[str, FoundSecrets] = {}
        self._first: dict[tuple[str, str], Place] = {}
        self._targets: dict[str, Target | None] = {}
        self._parts: dict[str, Part] = {}
        self._all_read = True

    def load(self, contents: Contents) -> Config:
        documents = self._documents(contents)
        entries = [
            part.below(index, "probe")
            for part in self._sections(documents, "probes", list)
            for index in range(len(part.node))
        ]
        defaults = self._defaults(documents)
        self._refuse_too_many(entries, defaults)
        for section in self._sections(documents, "targets", dict):
            for name in section.node:
                self._target(name, section.below(name, f"target {name}"))
        probes = {probe.name: probe for part in entries for probe in self._probes(part, defaults)}
        names = {name for what, name in self._first if what == "probe name"}
        if self._all_read:
            for name, location, message in cross_checks.mistakes_between_probes(probes, names):
                self._problems.append(self._parts[name].problem(location, message))
        shared = self._shared(documents, names if self._all_read else None, probes)
        locations = [name for part in documents for name in _keys_of(part.node.get("locations"))]
        for probe in probes.values() if self._all_read else ():
            unknown = cross_checks.unknown_locations(probe, locations)
            self._report(self._parts[probe.name], unknown)
        found = self._secrets.with_lines()
        redactor = Redactor(found.declared, found.recognised)
        if self._problems:
            raise ConfigError(Problem(p.place, redactor.text(p.message)) for p in self._problems)
        targets = {name: target for name, target in self._targets.items() if target}
        own = {name: self._own_secrets(probe) for name, probe in probes.items()}
        return Config(probes, targets, shared, redactor, redactors_for_hashes(self._secrets, own))

    def _own_secrets(self, probe: Probe) -> Iterable[FoundSecrets]:
        yield self._secrets_of_defaults
        yield from (self._secrets_of_targets[name] for name in probe.target_names())
        if probe.name in self._secrets_of_probes:
            yield self._secrets_of_probes[probe.name]

    def _report(self, part: Part, mistakes: Iterable[tuple[Location, str]]) -> bool:
        found = [part.problem(location, message) for location, message in mistakes]
        self._problems += found
        return bool(found)

    def _is_first(self, what: str, name: str, part: Part, location: Location = ()) -> bool:
        place = part.place(location)
        if (what, name) not in self._first:
            self._first[what, name] = place
            return True
        first = self._first[what, name]
        advice = "rename or remove one of them"
        if first == place and "matrix" in part.node:
            advice = "put each matrix value in the name, like 'home-{{ blog }}'"
        message = f"duplicate {what} {name!r}, also at {first}; {advice}"
        self._problems.append(Problem(place, message))
        return False

    def _documents(self, contents: Contents) -> list[Part]:
        documents = []
        for file, content in contents:
            try:
                nodes = self._reader.read(file, content)
            except ConfigError as error:
                self._problems += error.problems
                self._all_read = False
                continue
            for node in nodes:
                if isinstance(node, Map):
                    documents.append(Part(file, node, node.line))
                elif node is not None:
                    message = "a config is a mapping; start it with `probes:`"
                    self._report(Part(file, node, getattr(node, "line", 1)), [((), message)])
        return documents

    def _sections(self, documents: list[Part], key: str, shape: type) -> list[Part]:
        sections = [d.below(key, key) for d in documents if d.node.get(key) is not None]
        a_list, a_mapping = "a list; start each with `- name:`", "a mapping; use `key: value`"
        for section in sections:
            if not isinstance(section.node, shape):
                self._report(section, [((), f"must be {a_list if shape is list else a_mapping}")])
        return [section for section in sections if isinstance(section.node, shape)]

    def _refuse_too_many(self, entries: list[Part], defaults: dict[str, Any]) -> None:
        probes, size, inherited = 0, self._reader.size, expanded_size(defaults)
        for part in entries:
            probes += (count := matrix.count(part.node))
            size += count * inherited + matrix.growth(part.node)
            if probes > MAX_PROBES or size > MAX_EXPANDED:
                raise _beyond(part, f"{MAX_PROBES:,} probes" if probes > MAX_PROBES else _EXPANDED)
        self._variables.room = MAX_EXPANDED - size

    def _resolved(
        self, part: Part, data: Any, own: FoundSecrets | None = None
    ) -> tuple[Any, list[Location]]:
        """Replace the variables, and note the secrets, in `own` too."""
        unset: list[tuple[Location, str]] = []
        try:
            data = self._variables.resolve(data, part.file.absolute().parent, unset)
        except ExpansionTooLarge:
            raise _beyond(part, f"{_EXPANDED} with its variables") from None
        found = self._variables.take_secrets()
        found.declared.update(secrets.written_in(data))
        found.recognised.update(secrets.recognised_in(data))
        self._secrets.update(found)
        if own is not None:
            own.update(found)
        self._report(part, unset)
        return data, [location for location, _ in unset]

    def _validated(self, model: type[S], part: Part, data: Any, unset: list[Location]) -> S | None:
        try:
            settings = model.model_validate(data, context={"folder": part.file.absolute().parent})
        except ValidationError as error:
            # A value whose variable is not set has been reported already.
            self._report(part, (each for each in explain(error) if each[0] not in unset))
            return None
        return None if unset else settings

    def _defaults(self, documents: list[Part]) -> dict[str, Any]:
        """Only those that are valid, so that a wrong one is reported once, not for each probe."""
        defaults: dict[str, Any] = {}
        for section in self._sections(documents, "defaults", dict):
            for key, value in section.node.items():
                name = "schedule" if key in _SCHEDULES else key
                data, unset = self._resolved(section, {key: value}, self._secrets_of_defaults)
                if self._validated(Defaults, section, data, unset) is None:
                    defaults |= {"every": "1m"} if key in _SCHEDULES else {}
                    continue
                # Resolved here, since `${file:…}` starts at the file that holds the default.
                resolved = escaped(data[key])
                differs = defaults.get(key) != resolved
                if differs and self._is_first("default", name, section, (key,)):
                    defaults[key] = resolved
        return defaults

    def _target(self, name: str, part: Part) -> None:
        """A target may be repeated, if it is the same each time."""
        own = self._secrets_of_targets[name]
        target = self._validated(Target, part, *self._resolved(part, part.node, own))
        if (target and target == self._targets.get(name)) or not self._is_first(
            "target", name, part
        ):
            return
        all_tls = target.all_tls() if target else ()
        if self._report(part, (m for at, tls in all_tls for m in _tls_mistakes(tls, at))):
            target = None
        self._targets[name] = target
        own.declared.update(target.secrets() if target else ())
        self._secrets.update(own)

    def _probes(self, part: Part, defaults: dict[str, Any]) -> Iterable[Probe]:
        if not isinstance(part.node, dict):
            self._report(part, [((), "must be a mapping; give it `name`, `kind` and `every`")])
            return
        if isinstance(name := part.node.get("name"), str):
            part = Part(part.file, part.node, part.line, f"probe {name}")
        if "matrix" in part.node:
            used = set(names_in(part.node))
            if self._report(part, matrix.mistakes(part.node["matrix"], used)):
                return
        for written in matrix.expand(_with_defaults(part.node, defaults)):
            own = FoundSecrets()
            if probe := self._probe(part, *self._resolved(part, written, own)):
                if own.declared or own.recognised:
                    self._secrets_of_probes[probe.name] = own
                self._parts[probe.name] = part
                compact(probe)
                yield probe

    def _probe(self, part: Part, data: dict[str, Any], unset: list[Location]) -> Probe | None:
        if isinstance(name := data.get("name"), str | int | float):
            self._is_first("probe name", str(name), part, ("name",))
        if not any(data.get(key) is not None for key in _SCHEDULES) and self._all_read:
            message = "has no schedule; add `every` or `cron`, here or in defaults"
            self._report(part, [((), message)])
        kind = str(data.get("kind") or "").lower()
        if kind not in KINDS:
            problem = f"unknown kind {kind!r}" if kind else "is missing"
            self._report(part, [(("kind",), f"{problem}; {suggest(kind, KINDS)}")])
            return None
        model: type[Probe] = KINDS[kind].settings
        probe = self._validated(model, part, data | {"kind": kind}, unset)
        if self._all_read and probe:
            self._report(part, probe.target_mistakes(self._targets))
        elif self._all_read and isinstance(target := data.get("target"), str):
            bare = Probe.model_construct(name="", kind=kind, target=target)
            self._report(part, bare.target_mistakes(self._targets))
        return probe

    def _shared(
        self, documents: list[Part], names: set[str] | None, probes: dict[str, Probe]
    ) -> Shared:
        merged: dict[str, Any] = {}
        for document in documents:
            written = {
                key: value
                for key, value in document.node.items()
                if key not in ("defaults", "targets", "probes") and not key.startswith("x-")
                if value is not None or key not in Shared.model_fields or key == "access"
            }
            shared = self._validated(Shared, document, *self._resolved(document, written))
            self._report(document, cross_checks.mistakes_in_shared(shared, names) if shared else ())
            for place, egress in shared.egresses() if shared else ():
                self._report(document, _tls_mistakes(egress.tls, (*place, "tls")))
            for index, promise in enumerate(shared.promises if shared else ()):
                self._is_first("promise", promise.name, document, ("promises", index, "name"))
            for index, review in enumerate(shared.review if shared else ()):
                team = str(review.team) or "all probes"
                self._is_first("review of", team, document, ("review", index))
                has_probes = any(review.team.matches(probe.labels) for probe in probes.values())
                if review.labels and names == probes.keys() and not has_probes:
                    message = f"no probe has the labels {team}; correct them, or remove this review"
                    self._report(document, [(("review", index, "labels"), message)])
            for key in shared.model_fields_set if shared else ():
                if isinstance(value := getattr(shared, key), list):
                    merged[key] = [*merged.get(key, []), *value]
                elif self._is_first("setting", key, document, (key,)):
                    merged[key] = value
        return Shared().model_copy(update=merged)


def _keys_of(node: object) -> list[str]:
    return list(node) if isinstance(node, dict) else []


def _with_defaults(probe: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    own_schedule = any(key in probe for key in _SCHEDULES)
    merged = {k: v for k, v in defaults.items() if not (own_schedule and k in _SCHEDULES)} | probe
    kind = KINDS.get(str(probe.get("kind")).lower())
    if kind and not kind.settings.takes_default_target and "target" not in probe:
        merged.pop("target", None)
    for key in ("labels", "drift"):
        if isinstance(probe.get(key), dict) and isinstance(defaults.get(key), dict):
            merged[key] = defaults[key] | probe[key]
    return merged


def _tls_mistakes(tls: Tls, at: Location) -> Iterable[tuple[Location, str]]:
    named = {key: file for key in ("ca", "cert", "key") if (file := getattr(tls, key))}
    if missing := {key: file for key, file in named.items() if not os.path.isfile(file)}:  # noqa: PTH113 (is_file raises)
        return [((*at, k), f"{f} is not a file; check the path") for k, f in missing.items()]
    try:
        if named:
            context_for(tls, identify=True)
    except OSError as error:
        advice = "use readable PEM files, and a key that fits its certificate and has no passphrase"
        return [(at, f"cannot be loaded ({error.strerror}); {advice}")]
    return []
