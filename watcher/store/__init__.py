"""The database: `connect` opens it, `tables` lists its tables, and most other modules query one.

SQL that is one product's own is in `sqlite`, `postgres`, `queue` and `copy`.
"""
