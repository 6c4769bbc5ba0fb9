"""`watcher discover`: proposes probes for a spec, an MCP server, a crontab or systemd timers."""

import logging
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
import uvloop
from rich.console import Console

from watcher.base.templates import is_identifier
from watcher.base.text import clip, counted, legible
from watcher.base.urls import check_url
from watcher.cli.inputs import config_errors, open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, UsageError
from watcher.cli.output import remark
from watcher.cli.under_way import under_way
from watcher.discover import crontab as crontabs
from watcher.discover import systemd as timers
from watcher.discover.candidates import Choice
from watcher.discover.discovery import Discovery
from watcher.discover.jobs import TOKENS, Heartbeats, Job, own_zone
from watcher.discover.present import Present, variables_of
from watcher.discover.proposals import BadSource, Findings, Proposal, Unsuitable
from watcher.discover.writing import config_text
from watcher.model.debt import Debt
from watcher.runner import Runner
from watcher.service import log_output
from watcher.settings.schedule import check_zone

discover = typer.Typer(add_completion=False, rich_markup_mode=None, no_args_is_help=True)

_Globs = list[str] | None
Output = Annotated[Path | None, typer.Option("--output", "-o", help="A new file to write.")]
TargetName = Annotated[str, typer.Option("--target", help="One of the config's, or a new name.")]
TargetUrl = Annotated[str | None, typer.Option("--url", help="Where a new target is.")]
Try = Annotated[bool, typer.Option("--try", help="Run each cycle, and keep those that pass.")]
Only = Annotated[_Globs, typer.Option(metavar="GLOB", help="Only these names or paths.")]
Skip = Annotated[_Globs, typer.Option(metavar="GLOB", help="Not these names or paths.")]
Variables = Annotated[
    _Globs, typer.Option("--var", metavar="NAME=VALUE", help="A parent that exists, or a field.")
]
Zone = Annotated[str | None, typer.Option(help="Of the jobs' machine. Default: this one's.")]
OwnUrl = Annotated[str | None, typer.Option("--url", help="Where the jobs reach the watcher.")]


@discover.command(help="A cycle for each resource that can be created, read and deleted.")
def openapi(
    spec: Annotated[str, typer.Argument(help="A file or a URL, in JSON or YAML.")],
    target: TargetName,
    url: TargetUrl = None,
    trying: Try = False,
    only: Only = None,
    skip: Skip = None,
    variables: Variables = None,
    allow_refs: Annotated[
        _Globs, typer.Option(metavar="PLACE", help="A folder or an origin that a $ref may read.")
    ] = None,
    output: Output = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
) -> int:
    found = Discovery(
        _present(path), target, url, _given(variables), Choice(only or (), skip or ())
    )
    read = partial(found.read_spec, source=spec, allowed=allow_refs or ())
    return _on_a_target(found, "the spec", read, trying, output, db)


@discover.command(help="A probe of the list of tools, and cycles from those tools.")
def mcp(
    target: TargetName,
    url: TargetUrl = None,
    trying: Try = False,
    only: Only = None,
    skip: Skip = None,
    variables: Variables = None,
    output: Output = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
) -> int:
    found = Discovery(
        _present(path), target, url, _given(variables), Choice(only or (), skip or ())
    )
    return _on_a_target(found, "the MCP server", found.read_tools, trying, output, db)


@discover.command(
    help="A heartbeat for each job, and the line to use instead. It edits no crontab."
)
def crontab(
    file: Path,
    form: Annotated[
        crontabs.Form | None, typer.Option(help="The system's has a user in each line.")
    ] = None,
    timezone: Zone = None,
    url: OwnUrl = None,
    output: Output = None,
    path: ConfigOption = CONFIG,
) -> int:
    findings = Findings()
    with _reading(str(file)):
        jobs = [*crontabs.jobs_in(file, form, _zone(timezone), findings)]
    return _for_jobs(jobs, findings, "the crontab", url, output, path)


@discover.command(help="A heartbeat for each timer, and what to add to its service.")
def systemd(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    timezone: Zone = None,
    url: OwnUrl = None,
    output: Output = None,
    path: ConfigOption = CONFIG,
) -> int:
    findings, jobs = Findings(), []
    for file in files:
        with _reading(str(file)):
            try:
                jobs.append(timers.job_of(file, _zone(timezone)))
            except Unsuitable as reason:
                findings.skip(str(file), reason)
    return _for_jobs(jobs, findings, "the timers", url, output, path)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        with config_errors():
            yield
    except BadSource as error:
        raise UsageError(legible(f"{what}: {error}")) from None


def _present(path: Path) -> Present:
    with config_errors():
        present = Present.at(path, os.environ, optional=path == CONFIG)
        log_output.start(logging.WARNING)
        log_output.hide(present.config.redactor)
    return present


def _given(pairs: _Globs) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs or ()]
    if not all(name and is_identifier(value) for name, _, value in split):
        raise UsageError("--var takes a name and a value, like --var owner=ada")
    return {name: value for name, _, value in split}


def _zone(given: str | None) -> str:
    try:
        return check_zone(given or own_zone())
    except ValueError as error:
        raise UsageError(f"--timezone: {error}") from None


def _check_is_new(output: Path | None) -> None:
    if output and os.path.lexists(output):
        raise UsageError(f"{output} exists, and is not overwritten; name a new file")
    if output and not os.access(output.parent, os.W_OK):
        raise UsageError(f"cannot write in {output.parent}; name a folder that exists and is yours")


def _on_a_target(
    found: Discovery,
    what: str,
    read: Callable[[Runner], Awaitable[None]],
    trying: bool,
    output: Path | None,
    db: str,
) -> int:
    async def work() -> Iterable[Debt]:
        async with Runner.on(database) as runner:
            await read(runner)
            log_output.hide(found.present.config.redactor)
            return await _try_all(found, runner) if trying else ()

    _check_is_new(output)
    is_new = found.target not in found.present.config.targets
    with open_database(db, create=trying, quiet=True) as database, _reading(what):
        left = list(uvloop.run(work()))
    heading = [f"Proposed by `watcher discover` from {what}."]
    if not trying:
        found.propose_untried()
        heading += ["No cycle has been tried, so each is paused. `--try` runs and corrects them."]
    present, name = found.present, found.target
    written = present.written_target(name)
    if is_new and written is None:
        raise UsageError("the target's URL holds a secret; give it in a variable, or in a config")
    if is_new and written and not written.keys() & {"auth", "headers"}:
        token, user, password = variables_of(name)
        heading += [
            f"The target has no credentials. For some, set {token}, or {user} and {password}."
        ]
    beside = output and output.parent.resolve() == present.path.resolve()
    targets = {name: written} if written is not None and (is_new or not beside) else {}
    heading += [] if targets else [f"It needs the target {name}, which {present.path} has."]
    _write(heading, targets, found.findings, output)
    for debt in left:
        remark(f"May be left: {debt.marker}, sent to {debt.address}: {debt.note}")
    if left:
        remark("`watcher cleanup` tries again to delete them.")
    none_passed = trying and bool(found.candidates) and not found.findings.kept
    return int(none_passed or any(not debt.possible for debt in left))


async def _try_all(found: Discovery, runner: Runner) -> Iterable[Debt]:
    def told(proposal: Proposal) -> None:
        name, failure = proposal.probe["name"], proposal.failure
        remark(f"FAIL {name}  {clip(failure)}" if failure else f"PASS {name}")
        advance()

    with under_way(runner, "trying", len(found.candidates), Console(stderr=True)) as advance:
        return await found.try_all(runner, told)


def _for_jobs(
    jobs: list[Job], findings: Findings, what: str, url: str | None, output: Path | None, path: Path
) -> int:
    _check_is_new(output)
    config = _present(path).config
    try:
        url = check_url(url or config.shared.external_url or "http://127.0.0.1:9810").rstrip("/")
    except ValueError as error:
        raise UsageError(f"--url is {error}") from None
    folder = output.parent if output else path if path.is_dir() else path.parent
    try:
        heartbeats = Heartbeats(config, folder, url, findings)
        heartbeats.propose(jobs)
        heartbeats.write_tokens()
    except OSError as error:
        raise UsageError(f"cannot keep tokens in {folder / TOKENS}: {error.strerror}") from None
    heading = [
        f"Proposed by `watcher discover` from {what}. Each job has to ping its heartbeat: the "
        f"command printed the lines for that. Keep {TOKENS}/ beside this file, and out of git."
    ]
    _write(heading, {}, findings, output)
    for job, instead in heartbeats.changes:
        print(legible(f"\nFor {job.place}, use:\n{instead}"), file=sys.stderr)
    return 0


def _write(
    heading: list[str], targets: Mapping[str, Any], findings: Findings, output: Path | None
) -> None:
    text = config_text(heading, targets, findings)
    if output is None:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    else:
        try:
            with output.open("x", encoding="utf-8") as stream:
                stream.write(text)
        except OSError as error:
            raise UsageError(f"cannot write {output}: {error.strerror}") from None
    kept, skipped = len(findings.kept), sum(map(len, findings.skipped.values()))
    parts = [counted(kept, "probe")]
    parts += [f"{failed} that did not pass"] if (failed := len(findings.proposals) - kept) else []
    remark(f"{', '.join(parts)}, {skipped:,} skipped" + (f": see {output}" if output else ""))
