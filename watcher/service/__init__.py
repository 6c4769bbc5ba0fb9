"""The long-running processes, `serve` and `worker`. `daemon` wires the parts together."""
