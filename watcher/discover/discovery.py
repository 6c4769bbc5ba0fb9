"""A discovery on a target: from its spec or its tools to proposals, tried or not."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urljoin, urlsplit

from watcher.base.fields import suggest
from watcher.base.urls import is_absolute, origin
from watcher.discover import mcp, sources
from watcher.discover.candidates import EVERY, Candidate, Choice
from watcher.discover.names import probe_name, unused
from watcher.discover.openapi.cycles import Catalogue
from watcher.discover.openapi.documents import Documents
from watcher.discover.openapi.operations import key_header, operations_at, server_of
from watcher.discover.openapi.resources import Api
from watcher.discover.present import Present, new_target
from watcher.discover.proposals import WATCHED, BadSource, Findings, Proposal, Unsuitable
from watcher.discover.trial import Trial
from watcher.model.debt import Debt
from watcher.runner import Runner
from watcher.transports.settings import Target


@dataclass
class Discovery:
    """Its methods raise BadSource and ConfigError."""

    present: Present
    target: str
    url: str | None
    """Where the target is, if the config does not have it."""
    variables: Mapping[str, str]
    choice: Choice
    findings: Findings = field(default_factory=Findings)
    candidates: list[Candidate] = field(default_factory=list)

    async def read_spec(self, runner: Runner, source: str, allowed: Collection[str]) -> None:
        before, known = self.present, self._is_known(implied=is_absolute(source))
        if not known:
            self._add({"base_url": self.url or urljoin(source, "/")})
        documents = Documents(source, allowed)
        await documents.read(partial(sources.fetch, runner, self.present.config, self._settings))
        try:
            server = server_of(documents.root)
            url = urljoin(source, server or "/") if is_absolute(source) else server
            if not (known or self.url or origin(url) == origin(source)):
                raise BadSource(f"it is for another origin, {url}; to use that, give it with --url")
            path = urlsplit(url).path.rstrip("/")
            [*operations_at(path, {}, documents.follow)]
        except (ValueError, Unsuitable):
            raise BadSource("the URL of its server is not valid") from None
        if not known:
            self.present, given = before, self.url or url
            base = given.rstrip("/") + _rest_of(path, given)
            self._add({"base_url": base}, key_header(documents.root))
        if not (base_url := self._settings.base_url):
            raise BadSource(f"the target {self.target} has no `base_url`; add it")
        api, prefix = Api(documents, self.findings), _rest_of(path, base_url)
        taken = self.present.names
        catalogue = Catalogue(api, self.target, prefix, self.variables, self.choice, taken)
        for resource, candidate in catalogue.candidates.items():
            if catalogue.is_wanted(resource):
                self._consider(candidate, str(resource.create))
            else:
                self.findings.skip(
                    f"{candidate.name} ({resource.create})", "it is left out by --only"
                )

    async def read_tools(self, runner: Runner) -> None:
        if not self._is_known(implied=False):
            self._add({"mcp": {"url": self.url}})
        config, taken = self.present.config, self.present.names
        if not self._settings.mcp:
            raise BadSource(f"the target {self.target} has no `mcp`; add it")
        tools = await sources.list_tools(runner, config, self._settings)
        if any(p.kind == "tools" and p.target == self.target for p in config.probes.values()):
            self.findings.skip("the list of tools", WATCHED)
        else:
            taken.add(name := unused(probe_name(self.target, "tools"), taken))
            probe = {"name": name, "kind": "tools", "target": self.target, "every": EVERY}
            promise = "No tool vanishes, or changes so as to break its callers."
            self.findings.proposals.append(Proposal(probe, promise))
        for each in mcp.candidates_of(
            tools, self.target, self.variables, self.choice, taken, self.findings
        ):
            self._consider(each, each.noun)

    def propose_untried(self) -> None:
        self.findings.proposals += [each.proposal(tried=False) for each in self.candidates]

    async def try_all(self, runner: Runner, told: Callable[[Proposal], None]) -> Iterable[Debt]:
        """Returns what may be left on the target."""
        trial = Trial(runner, self.present.config)
        for candidate in self.candidates:
            failure = await trial.failure_of(candidate)
            self.findings.proposals.append(candidate.proposal(tried=True, failure=failure))
            told(self.findings.proposals[-1])
        return await trial.leftovers()

    def _consider(self, candidate: Candidate, what: str) -> None:
        try:
            if watcher := self.present.watcher_of(candidate.settings()):
                self.findings.skip(f"{watcher} ({what})", WATCHED)
            else:
                self.candidates.append(candidate)
        except Unsuitable as reason:
            self.findings.skip(f"{candidate.name} ({what})", reason)

    @property
    def _settings(self) -> Target:
        return self.present.config.targets[self.target]

    def _is_known(self, *, implied: bool) -> bool:
        """`implied`: the source itself can say where a new target is."""
        targets = self.present.config.targets
        if self.target in targets and self.url:
            raise BadSource(f"the config has the target {self.target}; leave out --url")
        hint = suggest(self.target, targets)
        if self.target not in targets and not self.url and (not implied or hint.startswith("did")):
            advice = f"{hint.removesuffix('?')}, or " if targets else ""
            raise BadSource(f"there is no target {self.target}; {advice}say where it is with --url")
        return self.target in targets

    def _add(self, place: dict[str, object], header: str | None = None) -> None:
        written = new_target(self.target, place, self.present.environment, header)
        self.present = self.present.with_target(self.target, written)


def _rest_of(path: str, base_url: str) -> str:
    """What a `base_url` lacks of the path that a spec puts before all others."""
    given = urlsplit(base_url).path.rstrip("/")
    if given.endswith(path):
        return ""
    return path.removeprefix(given) if path.startswith(f"{given}/") else path
