"""Sending the prompt, once for each attempt, and collecting what it made."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from watcher.base.text import shown
from watcher.kinds.context import Context, Interrupted, unique
from watcher.kinds.generation.dialects.dialect import Attachment, Tool
from watcher.kinds.generation.identity.asking import better_way, remembered, worded
from watcher.kinds.generation.identity.questions import QUESTIONS, Asking
from watcher.kinds.generation.replies import (
    ASK,
    DOWNLOAD,
    JOB,
    MOST_DOWNLOADS,
    GenerationEvidence,
    attempt_of,
    by_attempt,
    is_transient,
    read_answer,
)
from watcher.kinds.generation.settings import GenerationProbe
from watcher.kinds.kind import NothingToRecheck
from watcher.kinds.llm.answer import Answer
from watcher.kinds.llm.settings import input_type, read_inputs
from watcher.kinds.llm.tool_calls import Schemas
from watcher.kinds.payment import Payment
from watcher.kinds.stores import StoreUnavailable
from watcher.model.evidence import Failure, Headers, Request, Role, Visit
from watcher.model.reasons import Reached, Reason
from watcher.transports.failures import Stopped
from watcher.transports.http.request import join_url, with_login
from watcher.transports.mcp.tool_list import hidden_tools, listed_tools

_FIRST_POLL, _LONGEST_POLL = 0.5, 10.0


async def observe(probe: GenerationProbe, context: Context) -> GenerationEvidence:
    prompter = _Prompter(probe, context)
    if probe.identity:
        asking = remembered(probe, context.targets, context.state.memory_of(probe.kind))
        evidence = await prompter.run(lambda: prompter.ask_questions(asking))
        evidence = replace(evidence, asking=asking)
    else:
        evidence = await prompter.run(prompter.take_samples)
    with suppress(StoreUnavailable):
        recent = await context.spending.recent_details(probe.name)
        model, fingerprint = (
            next((str(each[key]) for each in recent if each.get(key)), None)
            for key in ("model", "fingerprint")
        )
        evidence = replace(evidence, earlier_model=model, earlier_fingerprint=fingerprint)
    return evidence


async def recheck(
    probe: GenerationProbe, context: Context, details: Mapping[str, JsonValue]
) -> GenerationEvidence:
    job = details.get("job")
    if not isinstance(job, str) or probe.dialect.job_path is None:
        raise NothingToRecheck("it left no job that could be read again")
    prompter = _Prompter(probe, context)
    return replace(await prompter.run(lambda: prompter.reread(job)), job=job)


class _Prompter:
    """Sends one run's prompts, polls their jobs, and downloads their results."""

    def __init__(self, probe: GenerationProbe, context: Context) -> None:
        self._probe, self._context = probe, context
        self._target = probe.carrier(context.targets)
        self._values: dict[str, JsonValue] = {"marker": unique("watcher")}
        self._attachments: tuple[Attachment, ...] = ()
        self._answers: dict[int, Answer] = {}
        self._offered: Schemas | None = None

    async def run(self, work: Callable[[], Awaitable[Failure | None]]) -> GenerationEvidence:
        """Read the attachments, then do the work, which returns why a prompt was not sent."""
        try:
            inputs = await read_inputs(self._probe)
        except Stopped as stop:
            return GenerationEvidence(held_back=stop.failure)
        self._attachments = tuple(
            Attachment(file.name, input_type(data) or "application/octet-stream", data)
            for file, data in zip(self._probe.input_media, inputs, strict=True)
        )
        held_back = None
        with suppress(Interrupted):
            held_back = await work()
        visits = tuple(self._context.visits)
        return GenerationEvidence(
            visits=visits,
            inputs=inputs,
            offered=self._offered,
            held_back=held_back,
            planted=self._answers,
        )

    async def reread(self, job: str) -> None:
        visit = await self._read_job(job)
        if (answer := read_answer(self._probe, visit)).is_pending and answer.job not in (None, job):
            visit = await self._read_job(answer.job or job)
        await self._download(visit)

    async def take_samples(self) -> Failure | None:
        """Take samples until one fails, after which the rest could not change the verdict."""
        probe, visits = self._probe, self._context.visits
        try:
            tools = await self._tools()
            call = probe.dialect.build(probe.worded(self._values, self._attachments, tools))
        except Stopped as stop:
            return stop.failure
        except ValueError as error:
            return Failure(Reason.PROBE_ERROR, f"not sent: {error}")
        request = self._request("POST", call.path, call.headers, call.body)
        inputs = tuple(each.data for each in self._attachments)
        asked = GenerationEvidence(inputs=inputs, offered=self._offered)
        for sample in range(1, probe.samples + 1):
            for _ in range(1 + probe.retries):
                start = len(visits)
                if held_back := await self._attempt(request):
                    return held_back
                attempt = attempt_of(probe, visits[start:], asked, sample)
                if not attempt.answer.media:  # a long stream is slow to read, and media is large
                    self._answers[len(by_attempt(visits)) - 1] = attempt.answer
                if not attempt.assessment.may_retry:
                    break
            if attempt.assessment.faults:
                break
        return None

    async def ask_questions(self, asking: Asking) -> Failure | None:
        """Ask the watcher's own questions until one fails. A repeated one displaces the last."""
        probe, visits, answered = self._probe, self._context.visits, 0
        for number in range(probe.requests_in_a_run):
            call = probe.dialect.build(worded(probe, asking, QUESTIONS[answered]))
            start = len(visits)
            request = self._request("POST", call.path, call.headers, call.body)
            if held_back := await self._attempt(request):
                return held_back
            attempt = attempt_of(probe, visits[start:], GenerationEvidence(), number + 1)
            self._answers[number] = attempt.answer
            if (better := better_way(probe, asking, attempt)) is not None:
                asking = better
            elif attempt.assessment.faults:
                break
            else:
                asking, answered = replace(asking, has_worked=True), answered + 1
        return None

    async def _tools(self) -> tuple[Tool, ...]:
        probe, context = self._probe, self._context
        if not probe.tools_from:
            return tuple(Tool(each.name, each.description, each.parameters) for each in probe.tools)
        async with context.interruptible():
            visit = await context.list_tools(probe, context.targets[probe.tools_from])
        prefix = f"not sent, because {probe.tools_from} gave no tools: "
        if (listed := listed_tools(visit)) is None:
            refusal = Failure(Reason.UNCLASSIFIED, shown(visit.reply and visit.reply.text))
            raise Stopped.by(visit.failure or refusal, prefix)
        hidden = hidden_tools(visit)
        # They go to a third party.
        usable = context.redactor.data({k: v for k, v in listed.items() if k not in hidden})
        if not usable:
            raise Stopped(Reason.TOOL_MISSING, f"{prefix}it lists none that a client would take")
        self._offered = {name: tool["inputSchema"] for name, tool in usable.items()}
        return tuple(Tool(k, v.get("description"), v["inputSchema"]) for k, v in usable.items())

    async def _attempt(self, request: Request) -> Failure | None:
        self._context.proceed()
        payment = Payment(self._probe.name, self._probe.budget, self._context)
        if held_back := await payment.make():
            return held_back
        # Not interruptible: it has been paid for, and a job's name is in its reply.
        visit = await self._send(ASK, request)
        if visit.reached is Reached.NOT_SENT:
            await payment.refund()
        answer = read_answer(self._probe, visit) if self._probe.dialect.job_path else None
        if answer and answer.is_pending and answer.job:
            visit = await self._await_job(answer.job, visit.began + self._probe.timeout)
        await self._download(visit)
        return None

    async def _await_job(self, job: str, deadline: float) -> Visit:
        pause, clock = _FIRST_POLL, self._context.clock
        while True:
            await self._context.pause(min(pause, deadline - clock.elapsed()))
            visit = await self._read_job(job)
            answer = read_answer(self._probe, visit)
            waiting = answer.is_pending or is_transient(answer, visit)
            if not waiting or visit.began >= deadline or clock.elapsed() >= deadline + 1:
                return visit
            job, pause = answer.job or job, min(1.5 * pause, _LONGEST_POLL)

    async def _read_job(self, job: str) -> Visit:
        assert self._probe.dialect.job_path
        async with self._context.interruptible():
            request = self._request("GET", self._probe.dialect.job_path(job))
            return await self._send(JOB, request, Role.POLL)

    async def _download(self, visit: Visit) -> None:
        if not self._probe.want.is_media:
            return
        answer = read_answer(self._probe, visit)
        for url in answer.media_urls[:MOST_DOWNLOADS]:
            async with self._context.interruptible():
                await self._send(DOWNLOAD, Request("GET", url))

    def _request(self, method: str, path: str, headers: Headers = (), body: bytes = b"") -> Request:
        assert self._target.base_url
        own = {name.lower() for name in self._target.headers}
        kept = tuple(pair for pair in headers if pair[0] not in own or pair[0] == "content-type")
        return with_login(Request(method, join_url(self._target.base_url, path), kept, body))

    async def _send(self, name: str, request: Request, role: Role = Role.LISTED) -> Visit:
        return await self._context.send(
            self._probe, self._target, name, request, self._values, role=role
        )
