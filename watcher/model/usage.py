"""Paid requests: the budget that limits them, and the totals of what they gave."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """What one run asked of a model."""

    requests: int = 0
    retries: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    repairs: tuple[str, ...] = ()
    seconds: tuple[float, ...] = ()
    first_token_seconds: tuple[float, ...] = ()
