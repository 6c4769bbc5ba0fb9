"""The keys of all transports share one mapping, so none may hide another."""

import pytest

from watcher.kinds.cycle.steps import CycleStep
from watcher.kinds.table import KINDS
from watcher.settings.step import BaseStep
from watcher.transports.settings import Step, Target
from watcher.transports.table import TRANSPORTS


@pytest.mark.parametrize("joined", [Step, Target])
def test_each_key_is_declared_once_and_hides_no_method(joined):
    for key in joined.model_fields:
        declaring = [c for c in joined.__mro__ if key in vars(c).get("__annotations__", ())]
        assert (key, len(declaring), key in vars(joined)) == (key, 1, False)


def test_no_key_of_a_step_is_also_one_of_the_probe_that_is_a_step():
    own = Step.model_fields.keys() - BaseStep.model_fields.keys()
    assert not own & KINDS["flow"].settings.model_fields.keys()


@pytest.mark.parametrize("transport", TRANSPORTS, ids=lambda each: each.key)
def test_a_step_is_of_the_transport_whose_key_is_not_null(transport):
    assert Step.model_fields[transport.key].default is None
    values = {"sql": "select 1", "redis": ["x"], "command": ["x"], "inbox": True}
    keys = {each.key: None for each in TRANSPORTS} | {transport.key: values.get(transport.key, "x")}
    if transport.key == "inbox":  # only a cycle's reader can have it
        assert CycleStep.model_validate(keys | {"delivered": {}}).transport is transport
    else:
        assert Step.model_validate(keys).transport is transport
