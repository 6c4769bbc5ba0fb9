"""The tables as they are now. Any change here needs a migration. Times are Unix seconds."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

REVISION = "0008"
_SERIAL = BigInteger().with_variant(Integer, "sqlite")
metadata = MetaData()

UNUSUAL = text("(outcome <> 'pass' OR manual)")
"""A query must spell the condition just so, without parameters, to get `runs_unusual`."""

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("probe", Text, nullable=False),
    Column("manual", Boolean, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reason", Text),
    Column("layer", Text),
    Column("record", Text, nullable=False),
    Index("runs_by_probe", "probe", "started_at"),
    Index("runs_by_time", "started_at"),
    Index("runs_unusual", "started_at", sqlite_where=UNUSUAL, postgresql_where=UNUSUAL),
)

evidence = Table(
    "evidence",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("probe", Text, nullable=False),
    Column("hold", Text),
    Column("data", LargeBinary, nullable=False),
    Index("evidence_by_hold", "probe", "hold"),
)

daily_totals = Table(
    "daily_totals",
    metadata,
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

daily_slots = Table(
    "daily_slots",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("probe", Text, primary_key=True),
    Column("cause", Text, primary_key=True),
    Column("slots", BigInteger, nullable=False),
    Column("first_at", Double, nullable=False),
    Column("last_at", Double, nullable=False),
)

probe_states = Table(
    "probe_states",
    metadata,
    Column("probe", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("version", BigInteger, nullable=False, server_default="0"),
)

state_version = Table("state_version", metadata, Column("number", BigInteger, primary_key=True))

debts = Table(
    "debts",
    metadata,
    Column("marker", Text, primary_key=True),
    Column("probe", Text, nullable=False),
    Column("holder", Text),
    Column("lease_until", Double, nullable=False),
    Column("outlived", Boolean, nullable=False),
    Column("debt", Text, nullable=False),
    Index("debts_by_probe", "probe"),
)

triggers = Table(
    "triggers",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("probe", Text, nullable=False),
)

uptimes = Table(
    "uptimes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("began_at", Double, nullable=False),
    Column("seen_at", Double, nullable=False),
)

signals = Table(
    "signals",
    metadata,
    Column("number", _SERIAL, primary_key=True),
    Column("probe", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("event", Text, nullable=False),
    Column("exit_status", Integer),
    Column("rid", Text),
    Column("body", LargeBinary, nullable=False),
    Index("signals_by_probe", "probe", "number"),
    Index("signals_by_time", "at"),
    sqlite_autoincrement=True,
)

horizons = Table(
    "horizons",
    metadata,
    Column("name", Text, primary_key=True),
    Column("at", Double, nullable=False),
)

incidents = Table(
    "incidents",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("probe", Text),
    Column("layer", Text, nullable=False),
    Column("found_by", Text, nullable=False),
    Column("detected_at", Double, nullable=False),
    Column("resolved_at", Double),
    Column("announcing", Boolean, nullable=False),
    Column("muted", Boolean, nullable=False),
    Column("incident", Text, nullable=False),
    Index("incidents_by_probe", "probe", "layer"),
    Index("incidents_to_announce", "announcing"),
    Index("incidents_by_detection", "detected_at"),
    Index("incidents_by_resolution", "resolved_at"),
    sqlite_autoincrement=True,
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("incident_id", BigInteger, primary_key=True),
    Column("destination", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("resolution", Boolean, nullable=False),
)

detection_totals = Table(
    "detection_totals",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("histogram", Text, nullable=False),
)

silences = Table(
    "silences",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("probe", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("starts_at", Double, nullable=False),
    Column("ends_at", Double, nullable=False),
    Index("silences_by_end", "ends_at"),
    sqlite_autoincrement=True,
)

spending = Table(
    "spending",
    metadata,
    Column("probe", Text, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("requests", BigInteger, nullable=False),
)

tool_lists = Table(
    "tool_lists",
    metadata,
    Column("probe", Text, primary_key=True),
    Column("accepted", Text, nullable=False),
    Column("seen", Text, nullable=False),
)

proofs = Table(
    "proofs",
    metadata,
    Column("number", _SERIAL, primary_key=True),
    Column("probe", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("ok", Boolean, nullable=False),
    Column("at", Double, nullable=False),
    Column("summary", Text, nullable=False),
    Index("proofs_by_probe", "probe"),
    sqlite_autoincrement=True,
)

misses = Table(
    "misses",
    metadata,
    Column("hour", Integer, primary_key=True),
    Column("probe", Text, primary_key=True),
    Column("cause", Text, primary_key=True),
    Column("slots", BigInteger, nullable=False),
)

review_turns = Table(
    "review_turns",
    metadata,
    Column("name", Text, primary_key=True),
    Column("schedule", Text, nullable=False),
    Column("slot", Double, nullable=False),
    Column("since", Double, nullable=False),
    Column("owed_since", Double),
    Column("holder", Text),
    Column("lease_until", Double, nullable=False),
    Column("progress", Text),
)

missed_reviews = Table(
    "missed_reviews",
    metadata,
    Column("slot", Double, primary_key=True),
    Column("in_part", Boolean, nullable=False),
)

claims = Table(
    "claims",
    metadata,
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
