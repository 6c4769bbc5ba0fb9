"""The keys of a step with `tool`, and of a target with `mcp`."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from watcher.base.fields import ConfigPath, Settings, Verbatim, suggest
from watcher.base.urls import Url
from watcher.settings.step import BaseStep
from watcher.transports.http.target import HttpTarget


class Mcp(Settings):
    """An MCP server: at a URL, or started for each run."""

    url: Url | None = None
    command: list[Verbatim] = Field(default_factory=list, description="No shell reads it.")
    env: dict[str, Verbatim] = Field(default_factory=dict)
    cwd: ConfigPath | None = Field(None, description="Default: the config file's folder.")

    @model_validator(mode="before")
    @classmethod
    def _beside_the_config(cls, data: Any) -> Any:
        return {"cwd": "."} | data if isinstance(data, dict) and "command" in data else data

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.url) == bool(self.command) or (self.url and (self.env or self.cwd)):
            raise ValueError("give either `url`, or `command` with its `env` and `cwd`")
        return self


class ToolStep(BaseStep):
    tool: Verbatim | None = Field(None, min_length=1)
    arguments: dict[str, JsonValue] = Field(default_factory=dict)


class McpTarget(HttpTarget):
    mcp: Mcp | None = None

    @property
    def homes(self) -> list[str]:
        return [*super().homes, self.mcp.url] if self.mcp and self.mcp.url else super().homes


def source_mistakes(name: str, targets: Mapping[str, McpTarget | None]) -> Iterator[str]:
    """Why `tools_from` cannot name that target."""
    if name not in targets:
        yield f"unknown target {name!r}; {suggest(name, targets)}"
    elif (target := targets[name]) and not target.mcp:
        yield f"the target {name!r} has no `mcp`; add it, or list the tools"
