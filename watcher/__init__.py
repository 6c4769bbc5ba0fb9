"""Finds silent regressions. The command line is the public surface; no module here is."""
