"""What is sent."""

from dataclasses import dataclass
from typing import NamedTuple


class HtmlAttachment(NamedTuple):
    """A page that is attached where the service takes files, and left out elsewhere."""

    name: str
    html: str


@dataclass(frozen=True)
class Message:
    """A notification or a report."""

    title: str
    body: str
    good_news: bool | None
    """True closes the alert at a service that keeps alerts. A report is no kind of news."""
    alert: str | None = None
    """The alert's key: ASCII letters, digits and '-', at most 64 characters."""
    severity: str | None = None
    """critical, warning or info."""
    page: HtmlAttachment | None = None
