"""All I/O with targets. Evidence and typed failures come out."""
