"""A `$ref` is followed inside its own schema, and nowhere else."""

import pytest

from tests.support.servers import Answer
from watcher.checks.selectors import ref_target

ROOT = {"$id": 7, "$defs": {"a/b": {"type": "string"}, "n": 1}, "anyOf": [{"type": "null"}]}


@pytest.mark.parametrize(
    ("reference", "target"),
    [
        ("#", ROOT),
        ("#/$defs/a~1b", {"type": "string"}),
        ("#/anyOf/0", {"type": "null"}),
        *((each, None) for each in ("#/anyOf/1", "#/anyOf/x", "#/$defs/n/x", "#x", "http://[", 1)),
    ],
)
def test_a_pointer_gives_its_target_or_nothing(reference, target):
    assert ref_target({"$ref": reference}, ROOT) == target


def test_a_url_is_not_fetched(server):
    site = server(Answer(200, {"type": "string"}))
    assert ref_target({"$ref": f"{site.url}/schema.json"}, ROOT) is None
    assert site.requests == []
