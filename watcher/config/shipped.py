"""The data folders that come with the watcher."""

from pathlib import Path

FOLDERS = ("probes", "alerts", "dashboards")


def data_folder(name: str) -> Path:
    """Where a shipped folder is: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    packed = package / "data" / name
    return packed if packed.is_dir() else package.parent / name
