"""What `forked` has ready. Nothing here may read the environment or the terminal."""

from importlib import import_module

from watcher.config.loaded import Shared
from watcher.kinds.table import KINDS
from watcher.settings.probe import Defaults
from watcher.transports.settings import Target

for name in ("apprise", "httpcore", "mcp", "psycopg", "procrastinate", "rich.console", "typer"):
    import_module(name)
for name in ("tests.support.forked", "watcher.service.serve", "watcher.store.sqlite"):
    import_module(name)
for model in (Shared, Defaults, Target, *(kind.settings for kind in KINDS.values())):
    model.model_rebuild()
