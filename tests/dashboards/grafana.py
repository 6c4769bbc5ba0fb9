"""What Grafana does with the shipped dashboards before it asks Prometheus."""

import json
import re
import time

from tests.support.project import ROOT

BOARDS = {x.stem: json.loads(x.read_text()) for x in sorted(ROOT.glob("dashboards/*.json"))}
PANELS = {f"{name}: {x['id']} {x['title']}": x for name in BOARDS for x in BOARDS[name]["panels"]}
VARIABLES = {
    f"{name}: {variable['name']}": variable
    for name, board in BOARDS.items()
    for variable in board["templating"]["list"]
    if variable["type"] == "query"
}
_VALUES = {"watcher": ".*", "probe": ".*", "__range": "1h"}
_VALUES |= {"__interval": "5s", "__rate_interval": "1m"}


def filled(query, **values):
    return re.sub(r"\$([a-z_]+)", lambda name: (_VALUES | values)[name[1]], query)


def drawn(scraper, target, **values):
    """The labels of each series that a panel's query gives."""
    query, now = filled(target["expr"], **values), time.time()
    if target["instant"]:
        found = scraper.api("query", query=query)
    else:
        found = scraper.api("query_range", query=query, start=now - 60, end=now, step=2)
    return [each["metric"] for each in found["result"]]


def choices(scraper, variable, **values):
    query = filled(variable["query"], **values)
    if asked := re.fullmatch(r"label_values\((.+), (\w+)\)", query):
        return scraper.api(f"label/{asked[2]}/values", **{"match[]": asked[1]})
    found = scraper.query(re.fullmatch(r"query_result\((.+)\)", query)[1])
    lines = [",".join(f'{key}="{text}"' for key, text in labels.items()) for labels, _ in found]
    return [re.search(variable["regex"].strip("/"), line)[1] for line in lines]
