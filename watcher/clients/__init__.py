"""I/O in, evidence and typed failures out."""
