"""The open runs of a fleet."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Text

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "claims",
        Column("probe", Text, primary_key=True),
        Column("run_id", Text, nullable=False),
        Column("trigger", Text, nullable=False),
        Column("queue", Text, nullable=False),
        Column("fingerprint", Text, nullable=False),
        Column("slot", Double),
        Column("off_schedule", Boolean, nullable=False),
        Column("worker", Text),
        Column("started_at", Double),
        Column("lease_until", Double),
    )
