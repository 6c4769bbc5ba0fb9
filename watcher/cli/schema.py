"""`watcher schema`: prints the JSON Schema of the config."""

import json

from watcher.config.schema import json_schema


def schema() -> None:
    print(json.dumps(json_schema(), indent=2))
