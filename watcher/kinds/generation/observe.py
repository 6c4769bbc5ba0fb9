"""Sending the prompt, once for each attempt, and collecting what it made."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from watcher.checks.media.formats import mime_type
from watcher.kinds.context import Context, Interrupted, unique
from watcher.kinds.generation.dialects.dialect import Attachment
from watcher.kinds.generation.replies import (
    ASK,
    DOWNLOAD,
    JOB,
    MOST_DOWNLOADS,
    GenerationEvidence,
    attempt_of,
    is_transient,
    read_answer,
)
from watcher.kinds.generation.settings import GenerationProbe
from watcher.kinds.kind import NothingToRecheck
from watcher.kinds.llm.answer import Ending
from watcher.kinds.llm.attachments import read_inputs
from watcher.kinds.llm.payment import Payment
from watcher.kinds.stores import StoreUnavailable
from watcher.model.evidence import Failure, Request, Role, Visit
from watcher.model.reasons import Reached, Reason
from watcher.transports.failures import Stopped
from watcher.transports.http.request import join_url, with_login

_FIRST_POLL, _LONGEST_POLL = 0.5, 10.0


async def observe(probe: GenerationProbe, context: Context) -> GenerationEvidence:
    conversation = _Prompter(probe, context)
    held_back = await conversation.prepare()
    with suppress(Interrupted):
        held_back = held_back or await conversation.take_samples()
    evidence = conversation.evidence(held_back)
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
    conversation = _Prompter(probe, context)
    held_back = await conversation.prepare()
    with suppress(Interrupted):
        if not held_back:
            await conversation.download(await conversation.read_job(job))
    return replace(conversation.evidence(held_back), job=job)


class _Prompter:
    """Sends one run's prompts, polls their jobs, and downloads their results."""

    def __init__(self, probe: GenerationProbe, context: Context) -> None:
        self._probe, self._context = probe, context
        self._target = probe.carrier(context.targets)
        self._values: dict[str, JsonValue] = {"marker": unique("watcher")}
        self._attachments: tuple[Attachment, ...] = ()

    def evidence(self, held_back: Failure | None) -> GenerationEvidence:
        inputs = tuple(each.data for each in self._attachments)
        return GenerationEvidence(
            visits=tuple(self._context.visits), inputs=inputs, held_back=held_back
        )

    async def prepare(self) -> Failure | None:
        try:
            inputs = await read_inputs(self._probe)
        except Stopped as stop:
            return stop.failure
        self._attachments = tuple(
            Attachment(file.name, mime_type(data) or "application/octet-stream", data)
            for file, data in zip(self._probe.input_media, inputs, strict=True)
        )
        return None

    async def take_samples(self) -> Failure | None:
        """Take samples until one fails, after which the rest could not change the verdict."""
        probe, visits = self._probe, self._context.visits
        try:
            call = probe.dialect.build(probe.worded(self._values, self._attachments))
        except ValueError as error:
            return Failure(Reason.PROBE_ERROR, f"not sent: {error}")
        request = self._request("POST", call.path, call.headers, call.body)
        inputs = [each.data for each in self._attachments]
        for sample in range(1, probe.samples + 1):
            for _ in range(1 + probe.retries):
                start = len(visits)
                if held_back := await self._attempt(request):
                    return held_back
                attempt = await asyncio.to_thread(attempt_of, probe, visits[start:], inputs, sample)
                if not attempt.assessment.may_retry:
                    break
            if attempt.assessment.faults:
                break
        return None

    async def _attempt(self, request: Request) -> Failure | None:
        self._context.proceed()
        payment = Payment(self._probe, self._context)
        if held_back := await payment.make():
            return held_back
        # Not interruptible: it has been paid for, and a job's name is in its reply.
        visit = await self._send(ASK, request)
        if visit.reached is Reached.NOT_SENT:
            await payment.refund()
        answer = await asyncio.to_thread(read_answer, self._probe, visit)
        if (
            answer.ending is Ending.PENDING
            and answer.job
            and self._probe.dialect.job_path
            and not answer.failure
        ):
            visit = await self._await_job(answer.job, visit.began + self._probe.timeout)
        await self.download(visit)
        return None

    async def _await_job(self, job: str, deadline: float) -> Visit:
        pause, clock = _FIRST_POLL, self._context.clock
        while True:
            async with self._context.interruptible():
                await asyncio.sleep(max(0.0, min(pause, deadline - clock.elapsed())))
            visit = await self.read_job(job)
            answer = read_answer(self._probe, visit)
            waiting = is_transient(answer, visit) or (
                answer.ending is Ending.PENDING and not answer.failure
            )
            if not waiting or visit.began >= deadline or clock.elapsed() >= deadline + 1:
                return visit
            pause = min(1.5 * pause, _LONGEST_POLL)

    async def read_job(self, job: str) -> Visit:
        assert self._probe.dialect.job_path
        async with self._context.interruptible():
            return await self._send(
                JOB, self._request("GET", self._probe.dialect.job_path(job)), Role.POLL
            )

    async def download(self, visit: Visit) -> None:
        if not self._probe.want.is_media:
            return
        answer = await asyncio.to_thread(read_answer, self._probe, visit)
        for url in answer.media_urls[:MOST_DOWNLOADS]:
            async with self._context.interruptible():
                await self._send(DOWNLOAD, Request("GET", url))

    def _request(
        self, method: str, path: str, headers: tuple[tuple[str, str], ...] = (), body: bytes = b""
    ) -> Request:
        assert self._target.base_url
        own = {name.lower() for name in self._target.headers}
        kept = tuple(pair for pair in headers if pair[0] not in own or pair[0] == "content-type")
        return with_login(Request(method, join_url(self._target.base_url, path), kept, body))

    async def _send(self, name: str, request: Request, role: Role = Role.LISTED) -> Visit:
        return await self._context.send(
            self._probe, self._target, name, request, self._values, role=role
        )
