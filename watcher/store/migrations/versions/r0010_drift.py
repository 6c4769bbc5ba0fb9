"""Baselines for drift and for what changed, and marks."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "baselines",
        sa.Column("probe", sa.Text, primary_key=True),
        sa.Column("learnt", sa.Text, nullable=False),
    )
    op.create_table(
        "baseline_parts",
        sa.Column("probe", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "marks",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("probe", sa.Text, nullable=False),
        sa.Column("url", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("marks_by_time", "marks", ["at"])
