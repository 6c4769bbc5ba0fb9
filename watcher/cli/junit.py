"""`--junit`: verdicts as the XML that pipelines read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import typer

from watcher.base.text import printable
from watcher.base.time import clock_time
from watcher.cli.options import UsageError
from watcher.cli.output import write_file
from watcher.model.reasons import Outcome
from watcher.model.run import Run

JunitOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the verdicts as JUnit XML.")
]
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def _text(text: str) -> str:
    return printable(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")


class Report:
    """A test case for each run that is expected. One that never comes is an error."""

    def __init__(self) -> None:
        self._cases: dict[str, list[tuple[Run, str | None]]] = {}
        self._expected: dict[str, int] = {}

    def expect(self, probe: str, runs: int = 1) -> None:
        self._expected[probe], self._cases[probe] = runs, []

    def add(self, run: Run, still_failing: str | None = None) -> None:
        self._cases[run.probe].append((run, still_failing))

    def xml(self) -> bytes:
        suites = Element("testsuites")
        suite = SubElement(suites, "testsuite", name="watcher")
        for probe, expected in self._expected.items():
            for number, (run, still_failing) in enumerate(self._cases[probe], 1):
                name = f"{probe} #{number}" if expected > 1 else probe
                _describe(_case(suite, name, run.duration_seconds), run, still_failing)
            if len(self._cases[probe]) < expected:
                _result(_case(suite, probe, 0), "error", "interrupted", "its run did not end")
        if not self._expected:
            _result(_case(suite, "watcher", 0), "error", "usage", "no probe was run")
        counts = {key: str(len(suite.findall(f"*/{tag}"))) for key, tag in _COUNTED.items()}
        seconds = sum(float(each.attrib["time"]) for each in suite)
        for each in (suites, suite):
            each.attrib |= {"tests": str(len(suite)), **counts, "time": f"{seconds:.3f}"}
        indent(suites)
        return bytes(tostring(suites, "utf-8", xml_declaration=True)) + b"\n"


def _case(suite: Element, name: str, seconds: float) -> Element:
    return SubElement(suite, "testcase", classname="watcher", name=name, time=f"{seconds:.3f}")


def _result(
    case: Element, tag: Literal["failure", "error", "skipped"], reason: str, message: str
) -> None:
    SubElement(case, tag, type=reason, message=_text(message)).text = _text(message)


def _describe(case: Element, run: Run, still_failing: str | None) -> None:
    if run.outcome is Outcome.FAIL:
        _result(case, "failure", run.reason or "", run.summary)
    elif still_failing:
        _result(case, "failure", "still_failing", still_failing)
    elif not run.conclusive:
        _result(case, "skipped", run.reason or "", run.summary)
    said = f"{run.outcome} at {clock_time(run.started_at)}: {run.summary} [run {run.id}]"
    SubElement(case, "system-out").text = _text(said)


@contextmanager
def reporting(path: Path | None) -> Iterator[Report]:
    """The file is emptied first, so that nothing is sent in vain and no old verdict stays."""

    def write(content: bytes) -> None:
        try:
            if path:
                write_file(path, content)
        except OSError as error:
            raise UsageError(f"--junit: cannot write {path}: {error.strerror}") from None

    report = Report()
    write(b"")
    try:
        yield report
    finally:
        write(report.xml() if path else b"")
