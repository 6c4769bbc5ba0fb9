"""What came of one fault, whether that is good enough, and its line in the report."""

from dataclasses import dataclass

_COLUMNS = "{:<38}{:<21}{:<21}{:>9}{:>9}  {}"
HEAD = _COLUMNS.format("Fault", "Reason given", "Expected", "Paged in", "Bound", "").rstrip()


@dataclass(frozen=True)
class Result:
    title: str
    expected: str
    bound: float
    given: str | None = None
    seconds: float | None = None
    words: str = ""
    """What the incident's summary must say, if it is about this fault."""
    summary: str = ""
    others: tuple[str, ...] = ()
    flaw: str | None = None
    """What else went wrong after its page."""

    @property
    def problem(self):
        if self.seconds is None:
            return "NO PAGE"
        if self.given != self.expected:
            return "WRONG REASON"
        if self.words not in self.summary:
            return f"WRONG CAUSE: {self.summary}"
        return "LATE" if self.seconds > self.bound else self.flaw

    def __str__(self):
        took = "-" if self.seconds is None else f"{self.seconds:.1f} s"
        cells = (self.title, self.given or "-", self.expected, took, f"{self.bound:g} s")
        line = _COLUMNS.format(*cells, self.problem or "ok")
        return "\n".join([line, *(f"    another page: {page}" for page in self.others)])
