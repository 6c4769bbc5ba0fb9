"""Traits: what a run counts as in the review, which the daily totals keep once it is pruned."""

from collections.abc import Mapping
from enum import IntFlag
from typing import Any

Record = Mapping[str, Any]
"""A run as `Run.record` gives it. A review reads too many to make runs of them again."""


class Trait(IntFlag):
    """One of the review's counts that a run adds to. These numbers are stored."""

    BREAKS = 1
    """It failed outside the layer `probe`."""
    UNCLASSIFIED = 2
    MEASURED = 4
    """It got as far as a read that showed whether a write had arrived."""
    STALE = 8
    ASKED = 16
    """It sent a prompt to a model."""
    RETRIED = 32
    REPAIRED = 64
    UNMEASURED = 128
    """It left a reader alone and saw no other stale, so it counts as neither fresh nor stale."""
