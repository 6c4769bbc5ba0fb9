"""Alembic migrations between formats. One that has been released is never edited."""
