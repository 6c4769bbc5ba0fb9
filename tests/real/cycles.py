"""What the suites that run the manual's cycles on real programs have in common."""

import re

import yaml

from tests.support.project import ROOT


def example(page, index=0, language="yaml"):
    """Return the data in one code block of a page of the manual."""
    text = (ROOT / "docs" / page).read_text()
    return yaml.safe_load(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)[index])


def run_once(project):
    """Run the config's only probe, print its summary, and return the run."""
    [name] = project.load().probes
    [run] = project.json("run", name)
    print(f"\n{run['outcome']} {run['reasons']}: {run['summary']}", end="", flush=True)
    return run


def verdicts(project, count):
    """Run the config's only probe `count` times, and return each run's outcome and reasons."""
    runs = [run_once(project) for _ in range(count)]
    return [(run["outcome"], run["reasons"]) for run in runs]


def check_is_proven(project):
    [test] = project.json("selftest")
    assert test["result"] == "proven", test["problems"] or test["summary"]
