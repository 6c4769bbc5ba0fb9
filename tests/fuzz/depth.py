"""How hard the properties try. `FUZZ_DEPTH=100 pytest tests/fuzz` takes 100 times the examples."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

DEPTH = int(os.environ.get("FUZZ_DEPTH", "1"))


def examples(count):
    return settings(
        max_examples=count * DEPTH,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
    )


def soup(*pieces, most=10):
    """Text of a parser's own tokens, which gets further into it than any characters would."""
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def documents(leaves, keys, most=8):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=most,
    )
