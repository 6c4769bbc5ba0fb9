"""`http`: one request, written inline."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from watcher.base.fields import Location, refuse
from watcher.kinds import sequence
from watcher.settings.controls import OF_A_REPLY, Sampled
from watcher.settings.probe import unknown_names
from watcher.settings.step import RESERVED_NAMES
from watcher.transports.settings import Step


class HttpProbe(Sampled, Step):
    """One request."""

    sample_keys: ClassVar[frozenset[str]] = OF_A_REPLY - {"step"}

    kind: Literal["http"]

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        refuse(unknown_names((), self.names(), RESERVED_NAMES))
        return self

    def all_steps(self) -> Iterator[tuple[Location, Step]]:
        yield (), self


KIND = sequence.kind(HttpProbe, lambda probe: {"": probe})
