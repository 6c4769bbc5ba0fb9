"""The shipped runbooks as a page, with the anchors that the alerts link to."""

import re
from functools import cache
from itertools import pairwise

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

from watcher.config.shipped import data_folder
from watcher.model.reasons import Layer, Reason
from watcher.monitoring.incidents import Incident
from watcher.settings.access import Role
from watcher.web.pages.rendering import page
from watcher.web.routes import RoleRoute

_ANCHORS: dict[str | None, str] = {
    Reason.STALE_READ: "watcherstaleread",
    Reason.MISSED_RUN: "watchermissedrun",
    Reason.DRIFTED: "watcherdrift",
}


def anchor_for(incident: Incident) -> str:
    """The runbook's anchor for the alert that the shipped rules fire for an incident."""
    if incident.layer is Layer.UNKNOWN:
        return "watcherunclassifiedfailure"
    return _ANCHORS.get((incident.latest_alert or incident).reason, "watcherincident")


@cache
def _rendered() -> tuple[Markup, dict[str, str]]:
    """The HTML, and its headings by anchor."""
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse((data_folder("alerts") / "runbooks.md").read_text("utf-8"))
    headings = {}
    for token, inside in pairwise(tokens):
        if token.type == "heading_open" and token.tag == "h2":
            anchor = re.sub(r"[^\w-]", "", inside.content.lower().replace(" ", "-"))
            token.attrSet("id", anchor)
            headings[anchor] = inside.content
        for child in token.children or ():
            # A link to another file of the repository would lead nowhere from here.
            if child.type == "link_open" and not re.match("#|https?://", str(child.attrs["href"])):
                del child.attrs["href"]
    return Markup(markdown.renderer.render(tokens, markdown.options, {})), headings


async def _runbooks(request: Request) -> Response:
    text, headings = _rendered()
    return page(request, "runbooks.html", text=text, headings=headings)


ROUTES = [RoleRoute("/runbooks", _runbooks, Role.VIEWER)]
