"""Defaults that several packages share."""

DEFAULT_IN_FLIGHT = 200
AT_ONCE = 4
"""Probes or sweeps that a command starts together. A development server queues five connections."""
DEFAULT_QUEUE = "default"
