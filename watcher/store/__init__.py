"""The database. What is one product's own is in `sqlite`, `postgres`, `queue` and `moving`."""
