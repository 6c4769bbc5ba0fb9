"""How much history is kept."""

from typing import Any

from pydantic import model_validator

from watcher.base.fields import PositiveDuration, Settings, Size


class Retention(Settings):
    """Whichever limit is reached first applies. A bare duration is `age`."""

    age: PositiveDuration = 35 * 86400.0
    size: Size = 2_000_000_000

    @model_validator(mode="before")
    @classmethod
    def _bare_age(cls, data: Any) -> Any:
        return {"age": data} if isinstance(data, str | int | float) else data
