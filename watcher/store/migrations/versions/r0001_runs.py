"""Runs, evidence, probe states and debts."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "runs",
        Column("id", Text, primary_key=True),
        Column("probe", Text, nullable=False),
        Column("manual", Boolean, nullable=False),
        Column("started_at", Double, nullable=False),
        Column("outcome", Text, nullable=False),
        Column("reason", Text),
        Column("layer", Text),
        Column("record", Text, nullable=False),
    )
    op.create_index("runs_by_probe", "runs", ["probe", "started_at"])
    op.create_index("runs_by_time", "runs", ["started_at"])
    op.create_table(
        "evidence",
        Column("run_id", Text, primary_key=True),
        Column("probe", Text, nullable=False),
        Column("hold", Text),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_index("evidence_by_hold", "evidence", ["probe", "hold"])
    op.create_table(
        "daily_totals",
        Column("probe", Text, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("outcome", Text, primary_key=True),
        Column("reason", Text, primary_key=True),
        Column("layer", Text, primary_key=True),
        Column("runs", BigInteger, nullable=False),
    )
    op.create_table(
        "probe_states",
        Column("probe", Text, primary_key=True),
        Column("state", Text, nullable=False),
    )
    op.create_table(
        "debts",
        Column("marker", Text, primary_key=True),
        Column("probe", Text, nullable=False),
        Column("holder", Text),
        Column("lease_until", Double, nullable=False),
        Column("outlived", Boolean, nullable=False),
        Column("debt", Text, nullable=False),
    )
    op.create_index("debts_by_probe", "debts", ["probe"])
    op.create_table(
        "triggers",
        Column("run_id", Text, primary_key=True),
        Column("probe", Text, nullable=False),
    )
    op.create_table(
        "uptimes",
        Column("id", Text, primary_key=True),
        Column("began_at", Double, nullable=False),
        Column("seen_at", Double, nullable=False),
    )
