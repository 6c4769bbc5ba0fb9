"""Pings, incidents, their deliveries, and silences."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"

_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "signals",
        Column("number", _SERIAL, primary_key=True),
        Column("probe", Text, nullable=False),
        Column("at", Double, nullable=False),
        Column("event", Text, nullable=False),
        Column("exit_status", Integer),
        Column("rid", Text),
        Column("body", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("signals_by_probe", "signals", ["probe", "number"])
    op.create_index("signals_by_time", "signals", ["at"])
    op.create_table(
        "horizons",
        Column("name", Text, primary_key=True),
        Column("at", Double, nullable=False),
    )
    op.create_table(
        "incidents",
        Column("id", _SERIAL, primary_key=True),
        Column("probe", Text),
        Column("layer", Text, nullable=False),
        Column("found_by", Text, nullable=False),
        Column("detected_at", Double, nullable=False),
        Column("resolved_at", Double),
        Column("announcing", Boolean, nullable=False),
        Column("muted", Boolean, nullable=False),
        Column("incident", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("incidents_by_probe", "incidents", ["probe", "layer"])
    op.create_index("incidents_to_announce", "incidents", ["announcing"])
    op.create_table(
        "deliveries",
        Column("incident_id", BigInteger, primary_key=True),
        Column("destination", Text, primary_key=True),
        Column("at", Double, nullable=False),
        Column("resolution", Boolean, nullable=False),
    )
    op.create_table(
        "detection_totals",
        Column("kind", Text, primary_key=True),
        Column("histogram", Text, nullable=False),
    )
    op.create_table(
        "silences",
        Column("id", _SERIAL, primary_key=True),
        Column("probe", Text, nullable=False),
        Column("reason", Text, nullable=False),
        Column("starts_at", Double, nullable=False),
        Column("ends_at", Double, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("silences_by_end", "silences", ["ends_at"])
