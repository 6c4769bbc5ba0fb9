"""The HTTP transport: a step with `url`."""
