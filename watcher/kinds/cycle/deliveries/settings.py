"""The settings of `delivered`."""

from typing import Literal

from pydantic import Field

from watcher.base.fields import Duration, PositiveDuration, Settings


class Delivered(Settings):
    """Which write must cause a message, how soon, and how many."""

    within: PositiveDuration = Field(30.0, description="How long after the write it may take.")
    hold: Duration = Field(10.0, description="How long to go on watching for one too many.")
    after: Literal["create", "update", "delete"] = "create"
    count: int = Field(1, ge=1, le=50)
