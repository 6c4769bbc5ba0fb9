"""What `watcher init` writes."""

import pytest

from tests.support.project import ROOT
from watcher.cli.init import init


@pytest.mark.parametrize("name", ["alerts", "dashboards"])
def test_init_copies_a_data_folder(tmp_path, name):
    init(tmp_path)

    written, shipped = (
        {file.name: file.read_bytes() for file in (root / name).iterdir()}
        for root in (tmp_path, ROOT)
    )
    assert written == shipped != {}


def test_the_starter_has_a_promise_that_its_probe_is_fast_enough_for(project):
    init(project.folder)

    (promise,) = project.json("coverage")

    assert (promise["promise"], promise["state"]) == ("site-is-up", "unproven")
    assert [each["probe"] for each in promise["probes"]] == ["site"]
