"""A default that `--help` shows, and so must be cheap to import."""

DEFAULT_IN_FLIGHT = 200
