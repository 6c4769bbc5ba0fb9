"""Accepted lists of tools."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "tool_lists",
        Column("probe", Text, primary_key=True),
        Column("accepted", Text, nullable=False),
        Column("seen", Text, nullable=False),
    )
