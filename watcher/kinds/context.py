"""What a kind is handed for one run: the clock, its sessions and what is stored."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TypeVar, cast

from watcher.base.redaction import Redactor, recognised_in
from watcher.base.templates import Unusable, Values, as_text
from watcher.checks.bounds import size_of
from watcher.checks.captures import Captured, capture, read
from watcher.checks.expect import holds
from watcher.checks.login_pages import turned_away
from watcher.kinds.stores import Stores
from watcher.model.evidence import File, Reply, Request, Role, Visit
from watcher.monitoring.state import ProbeState
from watcher.settings.locations import ProxyLocation
from watcher.settings.probe import Probe
from watcher.transports.browser.masking import masked
from watcher.transports.browser.settings import BrowserSettings
from watcher.transports.clock import RunClock
from watcher.transports.failures import Stopped
from watcher.transports.http.transport import HTTP
from watcher.transports.mcp.transport import MCP
from watcher.transports.offload import Offload
from watcher.transports.session import Draft, Network, Session
from watcher.transports.settings import NO_TARGET, Step, Target

T = TypeVar("T")

_ALPHABET = b"abcdefghijklmnopqrstuvwxyz234567" * 8
"""For each value of a byte."""
_SMALL_BODY = 2000
_SEARCHED_OF_A_PAGE = 1_000_000
_MOST_RECOGNISED = 200
"""Further secrets of a run's replies are removed only where they stand beside their names."""
_DATA = re.compile(r"json|\bxml|yaml|urlencoded|text/plain|event-stream", re.I)
"""Searching a page or a download would cost more than the rest of a run that passes."""
_NO_STATE, _USUAL_BROWSER = ProbeState(), BrowserSettings()


def unique(prefix: str) -> str:
    return prefix + secrets.token_bytes(14).translate(_ALPHABET).decode()


def fresh_values() -> dict[str, str]:
    return {"marker": unique("watcher"), "revision": unique("rev")}


class Interrupted(Exception):
    """The watcher is stopping: clean up and return."""


class Context:
    def __init__(
        self, network: Network, targets: Mapping[str, Target], stores: Stores, redactor: Redactor
    ) -> None:
        self.debts, self.pings, self._inbox, self.spending, self.tool_lists = stores
        self.state = _NO_STATE
        """The probe's row when the run began."""
        self.manual = False
        self.browser = _USUAL_BROWSER
        self.locations: Mapping[str, ProxyLocation] = {}
        self.clock = RunClock(network.stalls)
        self.targets = targets
        self.probes: Mapping[str, Probe] = {}
        """For a sweep, all of the config's."""
        self.visits: list[Visit] = []
        """Everything observed so far, which survives a crash of the kind."""
        self.held: Callable[[], bool] = lambda: True
        """False once the run may have been given up for dead, and its object swept."""
        self.stopping = False
        self.interrupted = False
        """Something was left undone because of `stopping`."""
        self.offload = Offload(network.children)
        self.log_readers = network.log_readers
        self._network = network
        self._redactor = redactor
        self._secrets: set[str] = set()
        self._recognised: set[str] = set()
        self._searched = 0
        """How many of the visits have been searched for secrets."""
        self._sessions: dict[int, Session[Target]] = {}
        """By the identity of their targets."""
        self._visitors: dict[int, tuple[Target, Target]] = {}
        self._waits: set[asyncio.Timeout] = set()

    @property
    def redactor(self) -> Redactor:
        """Knows the config's secrets and those met during this run."""
        unsearched, self._searched = self.visits[self._searched :], len(self.visits)
        for reply in (each.reply for visit in unsearched for each in visit.exchanges if each.reply):
            if not reply.ok or _is_data(reply):
                self._recognise_in(reply)
        if not self._secrets and not self._recognised:
            return self._redactor
        return self._redactor.including(self._secrets, self._recognised)

    def recognise(self, text: str) -> None:
        """Learn the secrets that a target's text shows by their shape."""
        room = max(0, _MOST_RECOGNISED - len(self._recognised))
        self._recognised.update(recognised_in(text)[:room])

    def _recognise_in(self, reply: Reply) -> None:
        for part in filter(None, reply.parts):
            self.recognise(part.decode(errors="replace"))

    def search_pages(self) -> None:
        """Learn the secrets in the pages and downloads too, which a failed run may quote."""
        for reply in (each for visit in self.visits for each in visit.replies):
            if reply.ok and not _is_data(reply):
                self.recognise(reply.body[:_SEARCHED_OF_A_PAGE].decode(errors="replace"))

    def suspect(self, secrets: Iterable[str]) -> None:
        """Learn secrets that an earlier run recognised."""
        self._recognised.update(secrets)

    def hide(self, secrets: Iterable[str]) -> None:
        self._secrets.update(secrets)

    async def screenshots(self) -> tuple[File, ...]:
        """Of each step's latest page, masked. A picture that cannot be masked is left out."""
        taken = [pair for each in self._sessions.values() for pair in each.screenshots.items()]
        files = []
        for step, shot in taken:
            with suppress(Exception):
                if shot and (png := await self.offload.do(partial(masked, shot, self.redactor))):
                    files.append(File(f"{step or 'page'}.png", png))
        return tuple(files)

    def interrupt(self) -> None:
        self.stopping = True
        self.offload.hurry()
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)

    def proceed(self) -> None:
        """Raises Interrupted rather than let anything new begin during a shutdown."""
        if not self.stopping and not self.held():
            self.interrupt()
        if self.stopping:
            self.interrupted = True
            raise Interrupted

    @asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        """For waits and reads. A write is never put inside: its reply names what to delete."""
        self.proceed()
        wait = asyncio.timeout(None)
        try:
            async with wait:
                self._waits.add(wait)
                try:
                    yield
                finally:
                    self._waits.discard(wait)
        except TimeoutError:
            if wait.expired():
                self.proceed()
            raise

    async def visit(
        self,
        probe: Probe,
        name: str,
        step: Step,
        values: Values,
        *,
        role: Role = Role.LISTED,
        targets: Mapping[str, Target] | None = None,
        address: str | None = None,
        own_words: Collection[str] = (),
    ) -> Visit:
        draft = Draft(name, values, probe.links, address, own_words)
        visit = await step.perform(draft, self._session_of(probe, step, targets or self.targets))
        visit = visit if role is Role.LISTED else replace(visit, role=role)
        self._note_secrets(step, visit)
        self.visits.append(visit)
        return visit

    async def at_each_address(
        self, probe: Probe, step: Step, values: Values, work: Callable[[str | None], Awaitable[T]]
    ) -> list[T]:
        """The work for each of a step's `addresses` or locations, side by side, or else once."""
        addresses: list[str] = []
        if step.is_spread:
            draft, session = (
                Draft("", values, probe.links),
                self._session_of(probe, step, self.targets),
            )
            with suppress(Stopped, Unusable):  # the step itself then fails in the same way
                async with self.interruptible():
                    addresses = await step.transport.servers(step, draft, session)
        if not addresses:
            return [await work(None)]
        tasks = (self.offload.within(partial(work, each)) for each in addresses)
        results = await asyncio.gather(*tasks, return_exceptions=True)
        for error in (each for each in results if isinstance(each, BaseException)):
            raise error
        return cast(list[T], results)

    def _session_of(
        self, probe: Probe, step: Step, targets: Mapping[str, Target]
    ) -> Session[Target]:
        target = target_of(probe, step, targets)
        return self.session(probe, target if step.auth else self._as_a_visitor(target))

    async def send(
        self,
        probe: Probe,
        target: Target,
        name: str,
        request: Request,
        values: Values,
        *,
        role: Role,
    ) -> Visit:
        visit = await HTTP.send(request, Draft(name, values), self.session(probe, target))
        self.visits.append(visit := replace(visit, role=role))
        return visit

    async def list_tools(self, probe: Probe, target: Target) -> Visit:
        self.visits.append(visit := await MCP.list_tools(self.session(probe, target)))
        return visit

    async def aclose(self) -> None:
        """End the run's sessions, and the processes behind them."""
        if closing := [close() for session in self._sessions.values() for close in session.closers]:
            await asyncio.gather(*closing)

    def relabel(self, visit: Visit, name: str, role: Role) -> Visit:
        """Give a visit another name, for one whose part in the run is known only afterwards."""
        self.visits[self._index_of(visit)] = relabelled = replace(visit, step=name, role=role)
        return relabelled

    def _index_of(self, visit: Visit) -> int:
        return next(i for i in reversed(range(len(self.visits))) if self.visits[i] is visit)

    def drop_bodies(self, visit: Visit, showed: str | None = None) -> None:
        """Keep a poll without its large replies, or two minutes of them would stay in memory."""
        index = self._index_of(visit)
        if visit.role is Role.LISTED:
            visit = replace(visit, role=Role.POLL)
        if size_of(visit.replies) > _SMALL_BODY:
            exchanges = tuple(
                replace(each, reply=each.reply and each.reply.emptied()) for each in visit.exchanges
            )
            visit = replace(visit, exchanges=exchanges, alike=True, showed=showed)
        self.visits[index] = visit

    async def pause(self, seconds: float) -> None:
        async with self.interruptible():
            await asyncio.sleep(max(0.0, seconds))

    def _as_a_visitor(self, target: Target) -> Target:
        """A copy without credentials. It gets a session, and so cookies, of its own."""
        if id(target) not in self._visitors:
            self._visitors[id(target)] = target, target.anonymous(self._redactor)
        return self._visitors[id(target)][1]

    def _note_secrets(self, step: Step, visit: Visit) -> None:
        """Also from a reply that was refused, or that gave more values than one."""
        replies = [exchange.reply for exchange in visit.exchanges if exchange.reply]
        for reply in (each for each in replies if step.capture and not _is_data(each)):
            self._recognise_in(reply)
        for source, reply in product((s for s in step.capture.values() if s.secret), replies):
            with suppress(Unusable):
                self.hide(map(as_text, filter(None, read(source, reply, visit.values))))

    def session(self, probe: Probe, target: Target) -> Session[Target]:
        if id(target) not in self._sessions:
            self._sessions[id(target)] = Session(
                network=self._network,
                target=target,
                clock=self.clock,
                timeout=probe.timeout,
                secrets=self._secrets,
                browser=self.browser,
                locations=self.locations,
                inbox=self._inbox,
            )
        return self._sessions[id(target)]


def _is_data(reply: Reply) -> bool:
    sort = reply.header("content-type")
    return not sort or len(reply.body) <= _SMALL_BODY or bool(_DATA.search(sort))


def accepted(step: Step, visit: Visit) -> bool:
    """Whether the target did what the step asked, whatever else is wrong with its reply."""
    if visit.failure or (turned_away(visit) and not holds(step.expect, visit)):
        return False
    return all(reply.ok or step.expect.takes(reply) for reply in visit.replies)


def captures_of(step: Step, visit: Visit, *, owner: str | None = None) -> Captured:
    """Nothing is captured from an error: the id in a 409 is someone else's."""
    if not accepted(step, visit):
        return Captured({}, [])
    return capture(step.capture, visit, owner=owner)


def target_of(probe: Probe, step: Step, targets: Mapping[str, Target]) -> Target:
    return targets[name] if (name := step.target or probe.target) else NO_TARGET
