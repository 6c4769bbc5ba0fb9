"""A pytest plugin that marks the tests which `make check` leaves out.

A test gets the marker `program` if its code, or a fixture's, leads to `programs.program`. One that
starts a program in another way fails until it is marked by hand. A test gets the marker `slow`
if it is in `e2e/`, starts a daemon, or uses a provider's SDK, whose import takes seconds.
"""

import inspect
import os
from functools import cache
from pathlib import Path

import pytest

from tests.support.programs import UNMARKED, program

_PAIRS = (Path(__file__).parents[1] / "programs.txt").read_text().split()
_PROGRAMS = {Path(pair.partition(":")[0]).name for pair in _PAIRS} | {"npm"}
_SLOW = {"serve", "running_daemon", "anthropic", "genai", "openai"}


@cache
def _names(code):
    inner = (name for each in code.co_consts if inspect.iscode(each) for name in _names(each))
    return {*code.co_names, *inner}


def _add_reached(value, found):
    """Adds the functions and classes of the tests that `value` leads to, each with its names."""
    ours = inspect.isfunction(value) or inspect.isclass(value)
    if not ours or value in found or not value.__module__.startswith(("tests.", "tools.")):
        return
    if inspect.isclass(value):
        found[value], named = set(), [*vars(value).values(), *value.__bases__]
    else:
        function = inspect.unwrap(value)
        found[value] = _names(function.__code__)
        named = map(function.__globals__.get, found[value])
    for each in named:
        _add_reached(each, found)


def pytest_itemcollected(item):
    found = {}
    _add_reached(item.function, found)
    for definitions in item._fixtureinfo.name2fixturedefs.values():
        _add_reached(definitions[-1].func, found)
    if program in found:
        item.add_marker("program")
    if item.path.parent.name == "e2e" or any(names & _SLOW for names in found.values()):
        item.add_marker("slow")


@pytest.fixture(scope="session")
def _tripwires(tmp_path_factory):
    """A folder with a stand-in for each program, which writes down that it was started."""
    folder = tmp_path_factory.mktemp("tripwires")
    for name in _PROGRAMS:
        (folder / name).write_text(f'#!/bin/sh\necho {name} >>"{folder}/started"\nexit 1\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(autouse=True)
def _no_program_unless_marked(request, _tripwires):
    """The stand-ins lead the PATH, so they also catch a program that the watcher finds itself."""
    if request.node.get_closest_marker("program") or not request.path.name.startswith("test_"):
        yield
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(UNMARKED, "1")
        patch.setenv("PATH", str(_tripwires), prepend=os.pathsep)
        yield
    if (started := _tripwires / "started").exists():
        names = ", ".join(sorted(set(started.read_text().split())))
        started.unlink()
        pytest.fail(f"this test started {names}, so give it the marker `program`")
