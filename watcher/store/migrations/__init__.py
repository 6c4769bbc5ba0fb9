"""Alembic migrations, from one released format to the next. One that has been released is never edited."""
