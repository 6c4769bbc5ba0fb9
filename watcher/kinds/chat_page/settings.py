"""A chat page canary's settings, and the presets for well-known pages."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from watcher.base.fields import (
    ConfigPath,
    Duration,
    Location,
    PositiveDuration,
    Settings,
    Verbatim,
    refuse,
)
from watcher.base.urls import Url
from watcher.kinds.llm.answer import Want
from watcher.kinds.llm.settings import LlmProbe
from watcher.transports.settings import Target

PRESETS = {
    "gradio": {
        "composer": 'textarea[data-testid="textbox"]',
        "answer": '[data-testid="bot"]',
        "busy": "button.stop-button",
        "error": ".toast-body.error",
        "upload": 'input[type="file"]',
    },
    "llama-cpp": {
        "composer": "textarea",
        "answer": '[aria-label="Assistant message with actions"] .agentic-content',
        "busy": '[aria-label="Stop generation"]',
        "upload": 'input[type="file"]',
    },
}

Choice = Literal["mode", "model", "power", "feature"]
CHOICES: tuple[Choice, ...] = ("mode", "model", "power", "feature")
Selector = Annotated[Verbatim, Field(min_length=1)]
_LONGEST_WAIT_FOR_A_PAGE = 30.0


class Selectors(Settings):
    """Playwright selectors, of which CSS is one kind."""

    # A preset supplies them, so an editor must not ask for any.
    model_config = ConfigDict(json_schema_extra=lambda schema: schema.pop("required"))

    composer: Selector = Field(description="The one editable text box.")
    answer: Selector = Field(description="Each of the model's messages, and none of the user's.")
    send: Selector | None = Field(None, description="Default: Enter is pressed.")
    busy: Selector | None = Field(None, description="Shown while the answer is being made.")
    ready: Selector | None = Field(None, description="Shown once the page can take a prompt.")
    needs_human: Selector | None = Field(None, description="A login wall or a captcha.")
    media: Selector | None = Field(
        None, description="Results. Default: img and video in an answer."
    )
    error: Selector | None = None
    upload: Selector | None = Field(None, description="The file input.")
    new_chat_confirm: Selector | None = None
    new_chat_cancel: Selector | None = None


class Menu(Settings):
    open: Selector | None = Field(None, description="Left out if the options are always shown.")
    option: Selector = Field(description="Every option; one is then found by its exact name.")
    selected: Selector | None = Field(
        None, description="The chosen option, or a label that names it. Default: by ARIA state."
    )
    more: Selector | None = Field(None, description="Shows further options.")


def _folder(value: Any) -> Any:
    """A variable gives `true` as text."""
    return {"true": "traces", "false": None}.get(str(value).lower(), value)


def _selectors_are_optional(schema: dict[str, Any]) -> None:
    schema["required"].remove("selectors")


class ChatProbe(LlmProbe):
    """A prompt typed into a web page."""

    model_config = ConfigDict(json_schema_extra=_selectors_are_optional)

    kind: Literal["chat_page"]
    url: Url
    session: ConfigPath | None = Field(None, description="Written by `watcher login`.")
    preset: Literal["gradio", "llama-cpp"] | None = None
    selectors: Selectors
    choose: dict[Choice, Selector] = Field(default_factory=dict)
    menus: dict[Choice, Menu] = Field(default_factory=dict)
    allow_new_chat: bool = False
    timeout: PositiveDuration = Field(180.0, description="For the whole answer.")
    stable_for: Duration = Field(3.0, description="How long a finished answer stands still.")
    trace: Annotated[
        ConfigPath | None, BeforeValidator(_folder, json_schema_input_type=bool | str)
    ] = Field(
        None, description="true, or a folder, for Playwright traces of failures. They hold cookies."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_the_preset(cls, data: Any) -> Any:
        if isinstance(data, dict) and (preset := PRESETS.get(str(data.get("preset")))):
            own = data.get("selectors", {})
            return data | {"selectors": preset | own if isinstance(own, dict) else own}
        return data

    @model_validator(mode="after")
    def _can_be_driven(self) -> Self:
        refuse(self._mistakes())
        return self

    def _mistakes(self) -> Iterator[tuple[Location, str]]:
        for choice in self.choose.keys() - self.menus.keys():
            advice = f"add `menus: {{{choice}: {{open, option}}}}`"
            yield ("choose", choice), f"there is no way to choose it; {advice}"
        if self.want is Want.TOOL_CALL:
            yield ("want",), "a page cannot be offered tools; use a `generation` probe"
        selectors = self.selectors
        if self.input_media and not selectors.upload:
            yield ("input_media",), "there is nowhere to put it; add `upload` to the selectors"
        if self.allow_new_chat and selectors.new_chat_cancel and not selectors.new_chat_confirm:
            advice = "add `new_chat_confirm` to the selectors"
            yield ("allow_new_chat",), f"the dialog could not be confirmed; {advice}"
        if self.stable_for >= self.timeout:
            advice = "make it shorter than `timeout`"
            yield ("stable_for",), f"no answer could stand still that long; {advice}"
        for key in self.expect.model_fields_set & {"headers", "tls_valid_for"}:
            yield ("expect", key), "an answer on a page has none; check it with an `http` probe"

    def target_mistakes(
        self, targets: Mapping[str, Target | None]
    ) -> Iterator[tuple[Location, str]]:
        yield from super().target_mistakes(targets)
        target = targets.get(self.target or "")
        logs_in = target and (target.auth or target.headers or target.tls.cert)
        if target and logs_in and not target.owns(self.url):
            problem = f"the credentials of {self.target} go to its own origin only"
            yield ("target",), f"{problem}; name a target whose `base_url` is this page's"

    @property
    def page_timeout(self) -> float:
        """For the page to load, for its composer to appear, and for each thing done on it."""
        return min(max(self.timeout, 5.0), _LONGEST_WAIT_FOR_A_PAGE)

    @property
    def longest(self) -> float:
        preparing = (2 + len(self.choose)) * self.page_timeout
        return preparing + self.requests_in_a_run * (self.timeout + 2 * self.page_timeout)
