"""The settings of any probe that sends a prompt, and reading the files that they attach."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from watcher.base.fields import ConfigPath, Location, OneOrMore, Text, Verbatim, refuse
from watcher.base.templates import names_in
from watcher.checks.expect import Expect
from watcher.checks.media.formats import mime_type
from watcher.kinds.llm.answer import Want
from watcher.kinds.llm.json_repair import Repair
from watcher.kinds.llm.tool_calls import Schemas
from watcher.kinds.payment import Budget, most_slots_in_a_day
from watcher.model.reasons import Reason
from watcher.settings.controls import Sampled
from watcher.settings.probe import unknown_names
from watcher.transports.failures import Stopped
from watcher.transports.offload import in_a_thread

MAX_INPUT = 50_000_000
MEDIA_BODY = 100_000_000
_USUAL_TIMEOUT = {"image": "3m", "video": "10m"}


def _repairs(value: Any) -> Any:
    if isinstance(value, bool) or str(value).lower() in ("true", "false", "yes", "no"):
        return list(Repair) if str(value).lower() in ("true", "yes") else []
    return value if isinstance(value, list) else [value]


def _want(value: Any) -> str:
    return str(value).lower().replace("-", "_")


def input_type(data: bytes) -> str | None:
    return "application/pdf" if data.startswith(b"%PDF-") else mime_type(data)


def _input(file: Path) -> Path:
    try:
        if not file.is_file():
            raise ValueError(f"{file} is not a file; check the path")
        if file.stat().st_size > MAX_INPUT:
            raise ValueError(f"{file} is larger than the limit of 50 MB; use a smaller file")
        if input_type(file.read_bytes()) is None:
            raise ValueError(f"{file} is not an image, a video or a PDF; use one, such as a PNG")
    except OSError as error:
        raise ValueError(f"cannot read {file}: {error.strerror}; check its permissions") from None
    return file


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty; give it some text")
    return text


Phrases = OneOrMore[Annotated[Verbatim, AfterValidator(_filled)]]


class LlmProbe(Sampled):
    takes_default_target: ClassVar[bool] = False

    prompt: Annotated[Text, AfterValidator(_filled)]
    want: Annotated[Want, BeforeValidator(_want)] = Want.TEXT
    input_media: OneOrMore[Annotated[ConfigPath, AfterValidator(_input)]] = Field(
        default_factory=list
    )
    expect: Expect = Expect()
    repair: Annotated[
        list[Repair], BeforeValidator(_repairs, json_schema_input_type=bool | Repair | list[Repair])
    ] = Field(default_factory=list, description="true, or the repairs that are allowed.")
    retries: int = Field(0, ge=0, le=10, description="After a finished answer that was invalid.")
    budget: Budget | None = None
    unavailable_phrases: Phrases = Field(default_factory=list)
    quota_phrases: Phrases = Field(default_factory=list)

    @classmethod
    def usual_want(cls, written: Mapping[str, object]) -> str:
        return "text"

    @model_validator(mode="before")
    @classmethod
    def _media_takes_longer(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        want = str(data.get("want") or cls.usual_want(data)).lower()
        timeout = _USUAL_TIMEOUT.get(want)
        return {"want": want, "timeout": timeout} | data if timeout else data

    @model_validator(mode="after")
    def _expects_what_it_wants(self) -> Self:
        refuse(self._asking_mistakes())
        return self

    def _asking_mistakes(self) -> Iterator[tuple[Location, str]]:
        yield from unknown_names(("prompt",), names_in(self.prompt), ["marker"])
        yield from unknown_names(("expect",), self.expect.names(), ["marker"])
        given = self.expect.model_fields_set
        if "media" in given and not self.want.is_media:
            message = "there would be none to check; add `want: image` or `want: video`"
            yield ("expect", "media"), message
        for key in given & {"status", "is_error"}:
            yield ("expect", key), "only an answer can pass; remove it, or use `classify`"
        if self.repair and self.want not in (Want.JSON, Want.TOOL_CALL):
            yield ("repair",), "only JSON is repaired; add `want: json`, or remove it"

    @property
    def tool_schemas(self) -> Schemas | None:
        """Of the tools that it offers, if its settings say."""
        return None

    @property
    def judges_its_answers(self) -> bool:
        """False if the answers are only compared with earlier ones, so that none is wrong."""
        return True

    @cached_property
    def costly(self) -> bool:
        return True

    @property
    def requests_in_a_run(self) -> int:
        return 1 + self.retries

    def target_names(self) -> set[str]:
        return {self.target} if self.target else set()

    def paid_requests_a_day(self, now: float) -> tuple[int, int | None]:
        most = most_slots_in_a_day(self.schedule, now) * self.requests_in_a_run
        return most, self.budget.requests_per_day if self.budget else None


async def read_inputs(probe: LlmProbe) -> tuple[bytes, ...]:
    """The contents of `input_media`. Raises `Stopped` if a file cannot be read."""
    try:
        return await in_a_thread(lambda: tuple(map(Path.read_bytes, probe.input_media)))
    except OSError as error:
        message = f"not sent: cannot read {error.filename}: {error.strerror}"
        raise Stopped(Reason.PROBE_ERROR, message) from None
