"""Several daemons and workers on one PostgreSQL. It needs the `fleet` extra."""
