"""The files that make up a config."""

from pathlib import Path

from watcher.config.problems import ConfigError, Place, Problem

MAX_BYTES = 20_000_000


def read_files(path: Path) -> list[tuple[Path, bytes]]:
    """One file, or the YAML files directly inside a folder, by name."""
    left = MAX_BYTES
    file = path
    found = []
    try:
        for file in _listed(path):
            with file.open("rb") as stream:
                found.append((file, stream.read(left + 1)))
            if (left := left - len(found[-1][1])) < 0:
                message = f"the config is larger than the limit of {MAX_BYTES // 10**6} MB"
                raise _refused(file, f"{message}; write similar probes as a `matrix`")
    except FileNotFoundError:
        advice = "name the config with -c, or start one with `watcher init`"
        raise _refused(file, f"no such file or folder; {advice}") from None
    except OSError as error:
        raise _refused(file, f"cannot be read: {error.strerror}; check its permissions") from None
    return found


def _listed(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in (".yaml", ".yml") and not file.name.startswith(".")
        if not file.is_dir()
    ]
    if not files:
        raise _refused(path, "holds no .yaml or .yml file; add one, or run `watcher init`")
    return files


def _refused(file: Path, message: str) -> ConfigError:
    return ConfigError([Problem(Place(file), message)])
