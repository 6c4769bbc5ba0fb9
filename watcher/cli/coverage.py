"""`watcher coverage`: whether each promise is watched, and how soon a fault would page."""

import time
from collections.abc import Callable

from watcher.base.spans import at_most
from watcher.base.time import spoken
from watcher.cli.inputs import load_config, open_database, team_in
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, LabelOption
from watcher.cli.output import emit, remark, say, styled, table
from watcher.config.loaded import Config
from watcher.monitoring.detection_time import total
from watcher.reports.coverage import (
    Coverage,
    CoverageState,
    dead_watcher,
    stored_coverage,
    stored_routes,
)
from watcher.reports.formatting import one_in_20
from watcher.reports.routes import Route

_ASSUMED = {
    Route.NOTIFY: "This assumes that `notify` delivers; `watcher test-alert` checks that.",
    Route.PROMETHEUS: (
        "This assumes that Prometheus will scrape the daemon and page with the shipped rules. "
        "If it will not, add a `notify`."
    ),
}
_IN_FULL = 3
"""Of a promise's probes, the slowest are shown term by term."""


def coverage(
    labels: LabelOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> int:
    config = load_config(path)
    team = team_in(config, labels)
    with open_database(db) as database:
        served = database.is_served()
        with database.reading() as connection:
            found = stored_coverage(connection, config, time.time(), served=served)
            scraped = stored_routes(connection, config, time.time(), served=served).scraped
    found = [each for each in found if not team or each.promise.name in team.promises]
    if team and not found:
        remark(f"No promise rests on a probe with the labels {team.labels}.")
    elif not found:
        remark("There are no promises; write down what must never happen under `promises:`.")
    elif as_json:
        for each in found:
            emit(config.redactor.data(each.record()))
    else:
        for each in found:
            _describe(each, config.redactor.text)
        say(_if_it_dies(config, scraped=scraped))
        covered = sum(each.state is CoverageState.COVERED for each in found)
        short = sum(each.falls_short for each in found)
        say(f"{covered} of {len(found)} covered. Not covered, and never to be broken: {short}.")
    if found and not served:
        remark("No `watcher serve` is running on this database, so nothing is being watched now.")
        used = {detector.route for each in found for detector in each.detectors}
        for route, assumption in _ASSUMED.items():
            if route in used:
                remark(assumption)
    return int(any(each.falls_short for each in found))


def _if_it_dies(config: Config, *, scraped: bool) -> str:
    if scraped:
        terms = dead_watcher(config)
        parts = " + ".join(f"{spoken(term.seconds)} {term.name}" for term in terms)
        return f"A dead watcher is paged for within {at_most(total(terms))}: {parts}."
    if config.shared.deadman:
        return "Nothing scrapes /metrics, so only the `deadman` would tell of a dead watcher."
    return "No one would hear of a dead watcher: have Prometheus scrape it, or set `deadman`."


def _describe(found: Coverage, hide: Callable[[str], str]) -> None:
    promise = found.promise
    covered = found.state is CoverageState.COVERED
    colour = "green" if covered else "red" if found.falls_short else "yellow"
    terms = str(promise.tolerance)
    if promise.detect_within:
        terms += f", to be noticed within {spoken(promise.detect_within)}"
    state, name = styled(found.state.upper(), f"bold {colour}"), styled(promise.name, "bold")
    say(state, " ", name, f" ({terms})  {hide(promise.text)}".rstrip())
    if not covered:
        say(f"  {hide(found.why)}")
    if remedy := found.remedy:
        say(f"  To cover it, {remedy}.")
    if found.warning:
        say("  ", styled("warning: ", "yellow"), hide(found.warning))
    paging = (each for each in found.detectors if each.terms)
    slowest = sorted(paging, key=lambda each: -total(each.terms))
    for each in slowest[:_IN_FULL]:
        say(f"  {each.probe}: at most {at_most(total(each.terms))} from fault to page")
        rows = [(spoken(t.seconds), t.name, styled(t.meaning, "dim")) for t in each.terms]
        table([], rows, indent="    ")
        rarely = one_in_20(each.intermittent_seconds)
        say(f"    A fault in 1 run of 20: {rarely}.")
        say(f"    Drift: {each.drift}.")
        if each.revisits:
            say(f"    {each.revisits}")
        if each.state is CoverageState.COVERED:
            say("    ", styled(hide(each.why), "dim"))
    if rest := len(slowest[_IN_FULL:]):
        say(f"  and {rest:,} more, none slower; --json prints all")
    say()
