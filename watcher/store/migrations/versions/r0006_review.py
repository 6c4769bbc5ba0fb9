"""What the review needs: totals that keep its shares, indexes, and its own schedule."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text, text

revision = "0006"
down_revision = "0005"

_COPY = """
INSERT INTO new_totals (day, probe, outcome, traits, reason, layer, runs, first_at, last_at)
SELECT day, probe, outcome,
  CASE WHEN outcome = 'fail' AND layer <> 'probe' THEN 1 ELSE 0 END
  + CASE WHEN outcome = 'fail' AND layer = 'unknown' THEN 2 ELSE 0 END
  + CASE WHEN reason = 'stale_read' THEN 12 ELSE 0 END,
  reason, layer, runs, day * 86400.0, day * 86400.0 + 86399
FROM daily_totals
"""


def upgrade() -> None:
    unusual = text("(outcome <> 'pass' OR manual)")
    op.create_index(
        "runs_unusual", "runs", ["started_at"], sqlite_where=unusual, postgresql_where=unusual
    )
    op.create_index("incidents_by_detection", "incidents", ["detected_at"])
    op.create_index("incidents_by_resolution", "incidents", ["resolved_at"])
    op.create_table(
        "new_totals",
        Column("day", Integer, primary_key=True),
        Column("probe", Text, primary_key=True),
        Column("outcome", Text, primary_key=True),
        Column("traits", Integer, primary_key=True),
        Column("reason", Text, primary_key=True),
        Column("layer", Text, primary_key=True),
        Column("runs", BigInteger, nullable=False),
        Column("first_at", Double, nullable=False),
        Column("last_at", Double, nullable=False),
    )
    op.execute(_COPY)
    op.drop_table("daily_totals")
    op.rename_table("new_totals", "daily_totals")
    op.create_table(
        "daily_slots",
        Column("day", Integer, primary_key=True),
        Column("probe", Text, primary_key=True),
        Column("cause", Text, primary_key=True),
        Column("slots", BigInteger, nullable=False),
        Column("first_at", Double, nullable=False),
        Column("last_at", Double, nullable=False),
    )
    op.create_table(
        "review_turns",
        Column("name", Text, primary_key=True),
        Column("schedule", Text, nullable=False),
        Column("slot", Double, nullable=False),
        Column("since", Double, nullable=False),
        Column("owed_since", Double),
        Column("holder", Text),
        Column("lease_until", Double, nullable=False),
        Column("progress", Text),
    )
    op.create_table(
        "missed_reviews",
        Column("slot", Double, primary_key=True),
        Column("in_part", Boolean, nullable=False),
    )
