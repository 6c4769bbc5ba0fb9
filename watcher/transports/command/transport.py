"""The command transport: a step with `command`, whose output is the reply."""

import shlex
from collections.abc import Collection, Iterable
from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from watcher.base.fields import ConfigPath, Location, Text, Variable, passable, words_like
from watcher.base.templates import Unusable, Values, names_in, render
from watcher.base.time import spoken
from watcher.model.evidence import Failure, Reply, Request
from watcher.model.reasons import Reached, Reason
from watcher.settings.step import BaseStep
from watcher.settings.target import BaseTarget
from watcher.transports import process
from watcher.transports.base import Transport
from watcher.transports.clock import Stopwatch
from watcher.transports.command.arguments import arguments, filled
from watcher.transports.failures import STALL_SHARE, Stopped
from watcher.transports.meaning import Meaning
from watcher.transports.process import Ended, ProcessEnding
from watcher.transports.session import Draft, Session

_ONLY_READ = ("cat", "delv", "dig", "drill", "getent", "grep", "host", "kdig", "ls", "nslookup")
_Word = Annotated[Text, AfterValidator(passable)]


class CommandStep(BaseStep):
    command: (
        Annotated[list[_Word], Field(min_length=1), words_like("[dig, example.com]")] | None
    ) = Field(None, description="No shell reads it.")
    env: dict[Variable, _Word] | None = None
    stdin: Text | None = None
    cwd: ConfigPath | None = Field(None, description="Default: the config file's folder.")

    @model_validator(mode="before")
    @classmethod
    def _beside_the_config(cls, data: Any) -> Any:
        return {"cwd": "."} | data if isinstance(data, dict) and data.get("command") else data


class CommandTransport(Transport[CommandStep, BaseTarget]):
    key, step, target, system = "command", CommandStep, BaseTarget, ()
    options, place = ("read_only",), ("env", "cwd")
    error = Reply(headers=(("exit-status", "1"),), is_error=True, reason=Reason.UNCLASSIFIED)

    def is_safe(self, step: CommandStep) -> bool:
        return step.read_only or PurePath((step.command or [""])[0]).name in _ONLY_READ

    def meaning(self, reply: Reply) -> Meaning:
        """A program that fails may have done its work first."""
        return Meaning.DECLINED if reply.is_error else Meaning.DONE

    def secrets(self, target: BaseTarget) -> Iterable[str]:
        return ()  # those in its words and `env` are found like those of any other step

    def deadlines(self, target: BaseTarget) -> int:
        return 1

    def mistakes(self, step: CommandStep) -> Iterable[tuple[Location, str]]:
        assert step.command
        if not step.command[0].strip() or any(names_in(step.command[0])):
            yield ("command", 0), "must be the name of a program; put values in the later words"

    def target_mistakes(
        self, step: CommandStep, target: BaseTarget, links: Collection[str]
    ) -> Iterable[str]:
        if step.target:
            yield "a command has no `target`; give its address in its words, or in `env`"

    def address(
        self, step: CommandStep, target: BaseTarget, values: Values, links: Collection[str]
    ) -> str:
        try:
            return shlex.join(arguments(step.command or [], values))
        except Unusable:  # it needs a value that is not known yet
            return shlex.join(step.command or [])

    async def perform(self, step: CommandStep, draft: Draft, session: Session[BaseTarget]) -> None:
        words, folder = arguments(step.command or [], draft.values), step.cwd or Path()
        own = {name: render(text, draft.values) for name, text in (step.env or {}).items()}
        given = filled(step.stdin or "", draft.values).encode(errors="backslashreplace")
        env = process.environment(own)
        if (program := process.find(words[0], folder, env)) is None:
            raise Unusable(f"{words[0]} was not found on PATH")
        async with session.network.http.gate.admit(("", "commands", 0)):
            watch = Stopwatch(session.clock)
            ended = await process.run(
                program.absolute(), words[1:], folder, env, session.timeout, given
            )
        request = Request("RUN", " ".join(words), body=given)
        if failure := _failure(words[0], ended, session.timeout, watch.stalled):
            started = ended.ending is not ProcessEnding.NOT_STARTED
            reached = Reached.SENT if started else Reached.NOT_SENT
            draft.seen.append(watch.exchange(request, reached, failure=failure))
            raise Stopped.by(failure)
        draft.seen.append(watch.exchange(request, Reached.ANSWERED, reply=_reply(ended)))


def _failure(name: str, ended: Ended, timeout: float, stalled: float) -> Failure | None:
    if ended.ending is ProcessEnding.NOT_STARTED:
        return Failure(Reason.PROBE_ERROR, f"{name} could not be started: {ended.stderr.decode()}")
    if ended.ending is ProcessEnding.TIMED_OUT:
        message = f"{name} did not end within {spoken(timeout)}"
        return Failure(Reason.TIMEOUT, message, stalled >= STALL_SHARE * timeout)
    if ended.ending is ProcessEnding.FLOODED:
        return Failure(Reason.TOO_LARGE, f"{name} wrote more than {process.MAX_OUTPUT:,} bytes")
    if ended.status is not None and ended.status < 0:
        return Failure(Reason.UNCLASSIFIED, f"{name} was ended by signal {-ended.status}")
    return None


def _reply(ended: Ended) -> Reply:
    headers = (("exit-status", str(ended.status)),)
    if ended.status == 0:
        return Reply(headers=headers, body=ended.stdout)
    body = b"\n".join(filter(None, (ended.stderr.strip(), ended.stdout.strip())))
    return Reply(headers=headers, body=body, is_error=True, reason=Reason.UNCLASSIFIED)


COMMAND = CommandTransport()
