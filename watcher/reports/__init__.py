"""Reports from the store and the config: metrics, coverage, timelines and the review."""
