"""The browser transport: a step with `page`."""
