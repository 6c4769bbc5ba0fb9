"""A `tools` probe's settings."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field, model_validator

from watcher.base.fields import Location, Mistakes, OneOrMore, Verbatim
from watcher.settings.probe import Probe
from watcher.transports.settings import Target


class ToolsProbe(Probe):
    """The tools of an MCP target."""

    kind: Literal["tools"]
    require: OneOrMore[Verbatim] = Field(default_factory=list, description="Besides the accepted.")

    @model_validator(mode="before")
    @classmethod
    def _has_no_samples(cls, data: Any) -> Any:
        if isinstance(data, dict) and "controls" in data:
            advice = "remove them; `watcher selftest` hides and changes its tools for you"
            raise Mistakes([(("controls",), f"a list of tools is judged by no sample; {advice}")])
        return data

    def target_names(self) -> set[str]:
        return {self.target} if self.target else set()

    def target_mistakes(
        self, targets: Mapping[str, Target | None]
    ) -> Iterator[tuple[Location, str]]:
        yield from super().target_mistakes(targets)
        target = targets.get(self.target or "")
        if not self.target or (target and not target.mcp):
            yield ("target",), "there is no server to ask; name a target that has `mcp`"
