"""Drift: what is usual for each series of a probe, and when that changes and stays changed."""
