"""`watcher init`: writes a starter config, and copies the examples, alerts and dashboards."""

from pathlib import Path
from typing import Annotated

import typer

from watcher.cli.options import UsageError
from watcher.cli.output import say
from watcher.config.shipped import FOLDERS, data_folder

_STARTER = """\
# Check this file with `watcher validate`, try it with `watcher run`, keep it going with
# `watcher serve`. The files in probes/ are examples to copy from; none of them is loaded.

defaults:
  every: 5m
  timeout: 30s

probes:
  # Put your own URL here, or set SITE_URL. As it stands, it reads `watcher serve` itself.
  - name: site
    kind: http
    url: ${SITE_URL:-http://127.0.0.1:9810/healthz}
    expect:
      status: 200
      within: 5s

# What must hold, and which probes would notice if it did not. `watcher coverage` says whether
# they would do so in time, once `watcher selftest` has shown that their checks can fail.
promises:
  - name: site-is-up
    text: The site answers.
    tolerance: never
    detect_within: 15m
    probes: [site]
"""


def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    files = {Path("watcher.yaml"): _STARTER.encode()}
    for name in FOLDERS:
        source = data_folder(name)
        for file in sorted(filter(Path.is_file, source.rglob("*"))):
            if file.suffix != ".pyc":  # pip compiles the example scripts as it installs them
                files[name / file.relative_to(source)] = file.read_bytes()
    for relative, content in files.items():
        path = folder / relative
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                say(f"kept   {path}")
                continue
            with path.open("xb") as stream:
                stream.write(content)
        except OSError as error:
            problem = f"cannot write {path}: {error.strerror}"
            raise UsageError(f"{problem}; choose another folder") from None
        say(f"wrote  {path}")
    starter = folder / "watcher.yaml"
    say()
    say(f"Next: put a URL in {starter}, then `watcher run -c {starter}`.")
