"""Finds the metrics, labels and label values that a text names, and that a scrape does not have."""

import re

from tests.support.prometheus import shipped_rules
from watcher.model.reasons import Cause, Layer, Outcome, Reason
from watcher.monitoring.promises import Tolerance
from watcher.reports.coverage import CoverageState

_SELECTOR = re.compile(r"(?<![\w/.-])(watcher[_:]\w[\w:]*(?<!:)|ALERTS|up(?=\{))(?:\{([^}]*)\})?")
_GROUPING = re.compile(r"\b(?:by|without|on|ignoring|group_left) \(([^)]*)\)")
_MATCHER = re.compile(r'(\w+)(?:=~|!~|!=|=)"([^"]*)"')
_CHOICES = {
    "layer": Layer,
    "outcome": Outcome,
    "cause": Cause,
    "reason": Reason,
    "state": CoverageState,
}
_CHOICES |= {"tolerance": Tolerance}
_CHOICES["alertname"] = [rule["alert"] for rule in shipped_rules() if "alert" in rule]
_SET_IN_PROMETHEUS = {"fleet_replica"}
_NO_METRIC = {"watcher_alert", "watcher_url", "watcher_round", "watcher_condition"}


class Names:
    def __init__(self, series):
        self.labels = {}
        for each in series:
            name = each["__name__"]
            labels = each.keys() | _SET_IN_PROMETHEUS
            self.labels.setdefault(name, set()).update(labels)
            if name.endswith("_bucket"):
                self.labels.setdefault(name.removesuffix("_bucket"), set()).update(labels)
        self.labels["ALERTS"] = {"alertname", "alertstate", *self.labels["up"]}
        for rule in shipped_rules():
            if "record" in rule:
                self.labels[rule["record"]] = self.labels_in(rule["expr"].replace("ALERTS", "up{}"))
        self.labels["ALERTS"] |= {"severity", "promise", "probe"}

    def labels_in(self, expression):
        """Return the labels of the metrics that it reads."""
        names = (name for name, _ in _SELECTOR.findall(expression))
        return {label for name in names for label in self.labels.get(name, ())}

    def unknown_in_text(self, text):
        unknown = set()
        for name, inside in _SELECTOR.findall(text):
            if name not in self.labels:
                unknown |= {name} - _NO_METRIC
                continue
            labels = re.findall(r"\w+", re.sub(r'"[^"]*"', "", inside))
            unknown |= {f"{name}{{{x}}}" for x in labels if x not in self.labels[name]}
        return unknown

    def unknown_in_query(self, expression, used=()):
        """`used` are labels that something reads from its result."""
        grouped = re.findall(r"\w+", " ".join(_GROUPING.findall(expression)))
        unknown = {*grouped, *used} - self.labels_in(expression)
        for label, pattern in _MATCHER.findall(expression):
            if label in _CHOICES:
                unknown |= set(pattern.split("|")) - set(_CHOICES[label])
        return unknown | self.unknown_in_text(expression)
