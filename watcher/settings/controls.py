"""`controls`: the user's samples with a known result, and whether the checks agree with it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from watcher.base.fields import (
    ConfigPath,
    Location,
    Mistakes,
    Settings,
    Text,
    refuse,
    resolve_path,
    suggest,
)
from watcher.base.templates import Unusable, fill, render, render_json
from watcher.checks.expect import Expect, Finding, examine
from watcher.checks.mutation.from_expect import is_rejection
from watcher.checks.mutation.json_edits import as_body
from watcher.model.evidence import Exchange, Reply, Request, Visit
from watcher.model.reasons import Reached, Reason
from watcher.model.verdict import Fault, fault
from watcher.settings.probe import Probe, step_name

MAX_SAMPLE = 10_000_000
OF_A_REPLY = frozenset({"step", "status", "headers", "is_error", "values"})
_BODIES = ("text", "json", "file")
_NOT_IN_A_SAMPLE = {"within", "tls_valid_for"}


class Sample(Settings):
    """A reply or an output. A plain text or JSON value stands for `text` or `json`."""

    text: Text | None = None
    json_: JsonValue = Field(None, alias="json")
    file: ConfigPath | None = None
    step: str | None = Field(None, description="Default: the only step that has `expect`.")
    status: int | None = Field(None, ge=100, le=999, description="Default: one that is expected.")
    is_error: bool | None = None
    headers: dict[str, Text] | None = Field(None, description="Without it, none is checked.")
    values: dict[str, JsonValue] = Field(default_factory=dict, description="For `{{ name }}`.")
    sha256: SkipJsonSchema[str | None] = None
    """Of the file, so that an edit to it changes the probe's fingerprint."""
    _content: bytes = PrivateAttr(b"")

    @model_validator(mode="wrap")
    @classmethod
    def _read(
        cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        if not isinstance(data, dict):
            return handler(data)
        if len(given := [key for key in _BODIES if key in data]) > 1:
            refuse([((given[1],), f"a sample has one body; keep one of {', '.join(given)}")])
        if "file" in data and not isinstance(data["file"], str):
            raise Mistakes([(("file",), "must be a path; write it like samples/bad.json")])
        if "file" not in data:
            return handler(data)
        folder = (info.context or {}).get("folder", Path())
        content = _content_of(resolve_path(data["file"], folder))
        sample = handler(data | {"sha256": hashlib.sha256(content).hexdigest()})
        sample._content = content
        return sample

    def body(self, values: Mapping[str, JsonValue]) -> bytes:
        if "json_" in self.model_fields_set:
            return as_body(render_json(self.json_, values))
        if self.file:
            text = self._content.decode(errors="surrogateescape")
            return str(fill(text, values)).encode(errors="surrogateescape")
        return render(self.text or "", values).encode(errors="replace")

    def values_for(self, expect: Expect) -> dict[str, JsonValue]:
        """A name stands for the same made-up word in the sample and in the checks."""
        return {name: f"sample{name}" for name in ("marker", *expect.names())} | self.values


def _content_of(file: Path) -> bytes:
    try:
        if not file.is_file():
            raise Mistakes([(("file",), f"{file} is not a file; check the path")])
        if file.stat().st_size > MAX_SAMPLE:
            raise Mistakes([(("file",), f"{file} is over the limit of 10 MB; use a smaller one")])
        return file.read_bytes()
    except OSError as error:
        raise Mistakes([(("file",), f"cannot read {file}: {error.strerror}")]) from None


def _sample(value: object) -> object:
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, dict):
        return value if isinstance(value, Sample) else {"json": value}
    strangers = sorted(map(str, value.keys() - Sample.known_keys()))
    if value.keys() & {"file", "json", "step"}:
        refuse(
            ((key,), f"is no key of a sample; {suggest(key, _KEYS)}, or put it all under `json`")
            for key in strangers
        )
        return value
    describes = "text" in value or "is_error" in value or isinstance(value.get("status"), int)
    return value if (describes or "headers" in value) and not strangers else {"json": value}


_KEYS = (*_BODIES, *OF_A_REPLY)
_Samples = list[
    Annotated[Sample, BeforeValidator(_sample, json_schema_input_type=Sample | JsonValue)]
]


class Samples(Settings):
    """What the probe's checks must pass, and what they must catch."""

    good: _Samples = Field(default_factory=list, max_length=100)
    bad: _Samples = Field(default_factory=list, max_length=100)

    def all(self) -> Iterator[tuple[str, int, Sample]]:
        for side in ("good", "bad"):
            yield from ((side, index, each) for index, each in enumerate(getattr(self, side)))


class Sampled(Probe):
    """A probe whose checks can be tried on samples."""

    sample_keys: ClassVar[frozenset[str]] = frozenset()
    """What its samples may have besides a body."""

    controls: Samples = Samples()

    def expectations(self) -> dict[str, Expect]:
        """Of a probe with steps, by the names that they have in its checks."""
        return {step_name(place): step.expect for place, step in self.all_steps()}

    def step_of(self, sample: Sample) -> str | None:
        steps = self.expectations()
        if sample.step is not None:
            return sample.step if sample.step in steps else None
        names = [name for name, expect in steps.items() if expect.stated] or list(steps)
        return names[0] if len(names) == 1 else None

    @model_validator(mode="after")
    def _samples_fit(self) -> Self:
        refuse(self._sample_mistakes())
        return self

    def _sample_mistakes(self) -> Iterator[tuple[Location, str]]:
        for side, index, sample in self.controls.all():
            place = ("controls", side, index)
            for key in sorted(sample.model_fields_set & OF_A_REPLY - self.sample_keys):
                advice = "remove it, or put a JSON sample under `json`"
                yield (*place, key), f"a sample for {self.kind} has none; {advice}"
            if "step" in self.sample_keys and self.step_of(sample) is None:
                if sample.step is None:
                    yield place, "could be for several steps; write it like {step: NAME, json: …}"
                else:
                    advice = suggest(sample.step, self.expectations())
                    yield (*place, "step"), f"there is no step {sample.step!r}; {advice}"


def as_reply(expect: Expect, sample: Sample, step: str = "") -> list[Finding]:
    """Judge a sample by the checks that it gives something to read."""
    usual = next((code for code in (200, *range(201, 1000)) if expect.accepts(code)), 200)
    headers = tuple((name.lower(), value) for name, value in (sample.headers or {}).items())
    erring = bool(expect.is_error) if sample.is_error is None else sample.is_error
    values = sample.values_for(expect)
    reply = Reply(sample.status or usual, headers, sample.body(values), is_error=erring)
    exchange = Exchange(Request("", ""), 0.0, 0.0, Reached.ANSWERED, reply)
    skipped = _NOT_IN_A_SAMPLE | ({"headers"} if sample.headers is None else set())
    kept = {key: getattr(expect, key) for key in expect.model_fields_set - skipped}
    return examine(Expect.model_construct(**kept), Visit(step, 0.0, (exchange,), values=values))


def at_its_step(probe: Sampled, sample: Sample) -> list[Finding]:
    step = probe.step_of(sample) or ""
    return as_reply(probe.expectations()[step], sample, step)


@dataclass(frozen=True)
class Control:
    """What the checks made of one sample, and whether that was right."""

    name: str
    good: bool
    ok: bool
    seen: str
    tripped: tuple[str, ...] = ()
    """The checks that rejected it."""

    @property
    def message(self) -> str:
        wanted = "a pass" if self.good else "a check to reject it"
        advice = "repair the checks or the sample; until then their green does not count"
        return f"{self.name} came out wrong: {self.seen} (expected {wanted}); {advice}"

    def as_fault(self) -> Fault:
        """Checks that reject a good sample explain a red run; those that pass a bad one do not."""
        return fault(Reason.CONTROL_FAILED, self.message, at=-1.0 if self.good else float("inf"))


def try_controls(
    probe: Probe, judge: Callable[[Any, Sample], Iterable[Finding]] | None
) -> list[Control]:
    if not isinstance(probe, Sampled) or judge is None:
        return []
    controls = []
    for side, index, sample in probe.controls.all():
        try:
            findings = list(judge(probe, sample))
        except Unusable as error:
            findings = [Finding(None, fault(Reason.PROBE_ERROR, str(error)))]
        faults = [each.fault for each in findings if each.fault]
        caught = [each for each in faults if each.reason != Reason.PROBE_ERROR]
        if caught or not faults:
            seen = caught[0].message if caught else "it passed"
        else:
            seen = f"it could not be judged: {faults[0].message}"
        name = f"{side} control {index + 1}" + (f" ({sample.file.name})" if sample.file else "")
        ok = not faults if side == "good" else bool(caught)
        # A sample that lacks a field fails any check of it, even one that no value could fail.
        rejecting = (each.check for each in findings if each.check and is_rejection(each))
        tripped = tuple(check.name for check in rejecting if check.observed is not None)
        controls.append(Control(name, side == "good", ok, seen, tripped))
    return controls
