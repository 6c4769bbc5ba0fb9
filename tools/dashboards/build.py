"""Writes dashboards/: `python -m tools.dashboards.build`."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from tools.dashboards.boards import BOARDS

FOLDER = Path(__file__).parents[2] / "dashboards"


def _tidy(fields):
    """The SDK gives every variable an interval's settings, and hides every link in a menu."""
    return {
        key: value
        for key, value in fields.items()
        if key not in ("auto", "auto_count", "auto_min") and value != "inControlsMenu"
    }


def encoded(board):
    text = JSONEncoder().encode(board)
    return json.dumps(json.loads(text, object_hook=_tidy), sort_keys=True, indent=2) + "\n"


def files():
    boards = [build() for build in BOARDS]
    return {f"{board.uid.removeprefix('watcher-')}.json": encoded(board) for board in boards}


if __name__ == "__main__":
    for name, text in files().items():
        (FOLDER / name).write_text(text)
