"""Settings, evidence and judgement, with no I/O: `now` is always an argument."""
