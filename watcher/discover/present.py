"""The config as it is: what it watches already, and the target to propose probes for."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from watcher.config.files import read_files
from watcher.config.load import load_contents
from watcher.config.loaded import Config
from watcher.config.variables import escaped
from watcher.config.yaml_reader import YamlReader
from watcher.discover.schemas import mapping
from watcher.kinds.context import target_of
from watcher.settings.probe import Probe
from watcher.transports.http.request import join_url


@dataclass(frozen=True)
class Present:
    path: Path
    contents: list[tuple[Path, bytes]]
    environment: Mapping[str, str]

    @classmethod
    def at(cls, path: Path, environment: Mapping[str, str], *, optional: bool) -> "Present":
        """Raises ConfigError. The config need have no probes, nor exist if it is `optional`."""
        is_empty = not path.exists() and optional
        is_empty |= path.is_dir() and not any(path.glob("*.[yY]*[mM][lL]"))
        return cls(path, [] if is_empty else read_files(path), environment)

    @cached_property
    def config(self) -> Config:
        return load_contents(self.contents, self.environment)

    @property
    def names(self) -> set[str]:
        return {*self.config.probes, *(each.name for each in self.config.shared.promises)}

    def with_target(self, name: str, written: dict[str, Any]) -> "Present":
        added = Path(f"--target {name}"), json.dumps({"targets": {name: written}}).encode()
        return Present(self.path, [*self.contents, added], self.environment)

    def written_target(self, name: str) -> dict[str, Any] | None:
        """With its variables as they stand. None if a secret is written out in it."""
        reader = YamlReader([])
        documents = (each for file, content in self.contents for each in reader.read(file, content))
        targets = (mapping(mapping(each).get("targets")) for each in documents)
        written = mapping(next(each[name] for each in targets if name in each))
        plain = re.sub(r"\$\{[\w:./-]*(?<!:-)\}", "", json.dumps(written, ensure_ascii=False))
        return written if self.config.redactor.known.text(plain) == plain else None

    def watcher_of(self, cycle: Probe) -> str | None:
        """The config's cycle that creates at the same place."""
        return self._creating.get(self._place_of(cycle))

    @cached_property
    def _creating(self) -> dict[object, str]:
        cycles = (each for each in self.config.probes.values() if each.kind == "cycle")
        return {self._place_of(each): each.name for each in cycles}

    def _place_of(self, cycle: Probe) -> object:
        step: Any = dict(cycle.all_steps())["steps", "create"]
        target = target_of(cycle, step, self.config.targets)
        if step.tool:
            return step.tool, str(target.mcp)
        url = step.url or ""
        url = join_url(target.base_url, url) if target.base_url and "://" not in url else url
        return re.sub(r"\{\{.*?\}\}", "{}", url).partition("?")[0].rstrip("/")


def new_target(
    name: str, place: dict[str, Any], environment: Mapping[str, str], header: str | None = None
) -> dict[str, Any]:
    """A target at that place, with the credentials that the environment has under its name."""
    token, user, password = variables_of(name)
    place = dict(escaped(place))
    if token in environment and header:
        return place | {"headers": {header: f"${{{token}}}"}}
    if token in environment:
        return place | {"auth": {"bearer": f"${{{token}}}"}}
    if user in environment:
        return place | {
            "auth": {"basic": {"username": f"${{{user}}}", "password": f"${{{password}}}"}}
        }
    return place


def variables_of(target: str) -> tuple[str, str, str]:
    prefix = re.sub(r"\W|^(?=\d)", "_", target.upper(), flags=re.ASCII)
    return f"{prefix}_TOKEN", f"{prefix}_USER", f"{prefix}_PASSWORD"
