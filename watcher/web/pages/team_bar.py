"""The bar above a page that the label filter applies to: the filter in force, and the choices."""

from collections import Counter
from dataclasses import dataclass
from urllib.parse import urlencode

from starlette.requests import Request

from watcher.settings.label_filter import LabelFilter
from watcher.web.api import backend_of
from watcher.web.team_filter import filter_of, remembered_filter

_MOST_CHOICES = 40
_NOT_CARRIED_OVER = ("label", "page", "before", "done")


@dataclass(frozen=True)
class TeamBar:
    chosen: str
    """The filter in force, which is empty if there is none."""
    obsolete: str
    """A remembered filter that is ignored because no probe fits it now."""
    choices: list[str]
    """The labels that the most probes have."""
    kept: list[tuple[str, str]]
    """The rest of the page's query, which stays when the filter changes."""

    def query_for(self, label: str) -> str:
        return "?" + urlencode([*self.kept, ("label", label)])


def team_bar(request: Request) -> TeamBar:
    config, chosen, query = backend_of(request).config, filter_of(request), request.query_params
    hide = config.redactor.text
    is_ignored = "label" not in query and not chosen.is_set
    counts = Counter(pair for probe in config.probes.values() for pair in probe.labels.items())
    common = (LabelFilter.of({k: v}) for (k, v), _ in counts.most_common(_MOST_CHOICES) if v)
    return TeamBar(
        chosen=hide(str(chosen)),
        obsolete=hide(str(remembered_filter(request))) if is_ignored else "",
        choices=sorted(text for text in map(str, common) if hide(text) == text),
        kept=[pair for pair in query.multi_items() if pair[0] not in _NOT_CARRIED_OVER],
    )
