"""The dashboards as files, and their arithmetic on made-up series."""

import json

import pytest
import yaml

from tests.dashboards.grafana import BOARDS, PANELS, filled
from tests.support.prometheus import promtool
from tools.dashboards import build, queries
from tools.dashboards.panels import NO_DATA, model

each_board = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)


def test_the_files_are_what_the_generator_writes():
    committed = {file.name: file.read_text() for file in build.FOLDER.iterdir()}

    assert committed == build.files(), "run `make dashboards`"


@each_board
def test_the_sdk_reads_a_dashboard_back_whole(board):
    from grafana_foundation_sdk.cog.plugins import register_default_plugins

    register_default_plugins()

    assert json.loads(build.encoded(model.Dashboard.from_json(board))) == board


@each_board
def test_panels_have_their_own_numbers_and_fill_their_rows(board):
    panels = board["panels"]
    rows = {}
    for panel in panels:
        rows[panel["gridPos"]["y"]] = rows.get(panel["gridPos"]["y"], 0) + panel["gridPos"]["w"]

    assert len({panel["id"] for panel in panels}) == len(panels)
    assert set(rows.values()) == {24}


def test_a_figure_is_of_this_moment_and_is_gray_when_there_is_none():
    figures = [panel for panel in PANELS.values() if panel["type"] == "stat"]

    assert figures
    for panel in figures:
        defaults = panel["fieldConfig"]["defaults"]
        assert defaults["thresholds"]["steps"][0] == {"color": NO_DATA, "value": None}
        assert defaults["noValue"] == "No data"
        assert all(each["instant"] and not each["range"] for each in panel["targets"])


@pytest.mark.parametrize(
    ("series", "growth"),
    [
        pytest.param({'instance="a"': "100+1x30"}, 10, id="steady"),
        pytest.param({'instance="a"': "_x25 1x5"}, 1, id="its first count"),
        pytest.param({'instance="a"': "7x5 stale _x20 9x3"}, 2, id="down as the period began"),
        pytest.param({'instance="a"': "100x25 3x4"}, 3, id="a new database"),
        pytest.param(
            {'instance="a"': "900x30", 'instance="b"': "0+1x30"}, 10, id="beside a namesake"
        ),
        pytest.param(
            {
                'instance="f", fleet_replica="old"': "100+1x24 stale",
                'instance="f", fleet_replica="new"': "_x24 124+1x6",
            },
            10,
            id="a replica replaced",
        ),
    ],
)
def test_a_counters_growth_in_the_period_is_exact(tmp_path, series, growth):
    expression = filled(queries.grown(queries.probes("runs_total")), __range="10m")
    expected = [{"labels": '{probe="p"}', "value": growth}]
    test = {
        "interval": "1m",
        "input_series": [
            {"series": f'watcher_runs_total{{probe="p", {labels}}}', "values": values}
            for labels, values in series.items()
        ],
        "promql_expr_test": [{"eval_time": "30m", "expr": expression, "exp_samples": expected}],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"tests": [test]}))

    result = promtool("test", "rules", tmp_path / "test.yml")

    assert result.returncode == 0, result.stdout + result.stderr
