"""The tables as they are now. Any change here needs a migration. Times are Unix seconds."""

from functools import partial
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

from watcher.monitoring.people import UNNAMED
from watcher.settings.label_filter import EVERY_PROBE

REVISION = "0011"
_SERIAL = BigInteger().with_variant(Integer, "sqlite")
_key = partial(Column[Any], primary_key=True)
_required = partial(Column[Any], nullable=False)
metadata = MetaData()

UNUSUAL = text("(outcome <> 'pass' OR manual)")
"""A query must spell the condition just so, without parameters, to get `runs_unusual`."""


def _table(name: str, *parts: Column[Any] | Index, **options: Any) -> Table:
    return Table(name, metadata, *parts, **options)


class _Json(TypeDecorator[Any]):
    """A dataclass that is stored as JSON. A row that has none gets the default."""

    impl = Text
    cache_ok = True

    def __init__(self, default: Any) -> None:
        super().__init__()
        self.default, self._adapter = default, TypeAdapter(type(default))

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value in (None, self.default) else self._adapter.dump_json(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return self.default if value is None else self._adapter.validate_json(value)


def _limit_and_author() -> list[Column[Any]]:
    return [Column("limited_to", _Json(EVERY_PROBE)), Column("set_by", _Json(UNNAMED))]


runs = _table(
    "runs",
    _key("id", Text),
    _required("probe", Text),
    _required("manual", Boolean),
    _required("started_at", Double),
    _required("outcome", Text),
    Column("reason", Text),
    Column("layer", Text),
    _required("record", Text),
    Index("runs_by_probe", "probe", "started_at"),
    Index("runs_by_time", "started_at"),
    Index("runs_unusual", "started_at", sqlite_where=UNUSUAL, postgresql_where=UNUSUAL),
)

evidence = _table(
    "evidence",
    _key("run_id", Text),
    _required("probe", Text),
    Column("hold", Text),
    _required("data", LargeBinary),
    Index("evidence_by_hold", "probe", "hold"),
)

daily_totals = _table(
    "daily_totals",
    _key("day", Integer),
    _key("probe", Text),
    _key("outcome", Text),
    _key("traits", Integer),
    _key("reason", Text),
    _key("layer", Text),
    _required("runs", BigInteger),
    _required("first_at", Double),
    _required("last_at", Double),
)

daily_slots = _table(
    "daily_slots",
    _key("day", Integer),
    _key("probe", Text),
    _key("cause", Text),
    _required("slots", BigInteger),
    _required("first_at", Double),
    _required("last_at", Double),
)

probe_states = _table(
    "probe_states",
    _key("probe", Text),
    _required("state", Text),
    _required("version", BigInteger, server_default="0"),
)

baselines = _table("baselines", _key("probe", Text), _required("learnt", Text))

baseline_parts = _table(
    "baseline_parts", _key("probe", Text), _key("name", Text), _required("data", LargeBinary)
)

marks = _table(
    "marks",
    _key("id", _SERIAL),
    _required("at", Double),
    _required("text", Text),
    _required("probe", Text),
    Column("url", Text),
    *_limit_and_author(),
    Index("marks_by_time", "at"),
    sqlite_autoincrement=True,
)

state_version = _table("state_version", _key("number", BigInteger))

debts = _table(
    "debts",
    _key("marker", Text),
    _required("probe", Text),
    Column("holder", Text),
    _required("lease_until", Double),
    _required("outlived", Boolean),
    _required("debt", Text),
    Column("revisit", Text),
    Column("revisit_age", Double),
    Column("revisit_at", Double),
    Index("debts_by_probe", "probe"),
    Index("debts_by_revisit", "revisit"),
)

losses = _table(
    "losses",
    _key("probe", Text),
    _key("reason", Text),
    _key("age", Double),
    _required("marker", Text),
    _required("created_at", Double),
    _required("message", Text),
)

triggers = _table("triggers", _key("run_id", Text), _required("probe", Text))

uptimes = _table(
    "uptimes", _key("id", Text), _required("began_at", Double), _required("seen_at", Double)
)

signals = _table(
    "signals",
    _key("number", _SERIAL),
    _required("probe", Text),
    _required("at", Double),
    _required("event", Text),
    Column("exit_status", Integer),
    Column("rid", Text),
    _required("body", LargeBinary),
    Column("unread", Text),
    Index("signals_by_probe", "probe", "number"),
    Index("signals_by_time", "at"),
    sqlite_autoincrement=True,
)

webhooks = _table(
    "webhooks",
    _key("marker", Text),
    _key("inbox", Text),
    _key("position", Integer),
    _required("headers", Text),
    _required("body", LargeBinary),
)

inbox_refusals = _table(
    "inbox_refusals", _key("inbox", Text), _required("at", Double), _required("why", Text)
)

horizons = _table("horizons", _key("name", Text), _required("at", Double))

incidents = _table(
    "incidents",
    _key("id", _SERIAL),
    Column("probe", Text),
    _required("layer", Text),
    _required("found_by", Text),
    _required("detected_at", Double),
    Column("resolved_at", Double),
    _required("announcing", Boolean),
    _required("incident", Text),
    Index("incidents_by_probe", "probe", "layer"),
    Index("incidents_to_announce", "announcing"),
    Index("incidents_by_detection", "detected_at"),
    Index("incidents_by_resolution", "resolved_at"),
    sqlite_autoincrement=True,
)

events = _table(
    "events",
    _key("id", _SERIAL),
    _required("at", Double),
    Column("incident", BigInteger),
    Column("probe", Text),
    _required("kind", Text),
    _required("is_action", Boolean),
    _required("event", Text),
    Index("events_by_incident", "incident", "id"),
    Index("events_by_people", "is_action", "id"),
    sqlite_autoincrement=True,
)

deliveries = _table(
    "deliveries",
    _key("topic", Text),
    _key("recipient", Text),
    _required("told", Text),
    _required("at", Double),
    Column("opening", Double),
)

own_alerts = _table("own_alerts", _key("name", Text), _required("alert", Text))

detection_totals = _table("detection_totals", _key("kind", Text), _required("histogram", Text))

silences = _table(
    "silences",
    _key("id", _SERIAL),
    _required("probe", Text),
    _required("reason", Text),
    _required("starts_at", Double),
    _required("ends_at", Double),
    *_limit_and_author(),
    Index("silences_by_end", "ends_at"),
    sqlite_autoincrement=True,
)

spending = _table(
    "spending", _key("probe", Text), _key("day", Integer), _required("requests", BigInteger)
)

tool_lists = _table(
    "tool_lists", _key("probe", Text), _required("accepted", Text), _required("seen", Text)
)

proofs = _table(
    "proofs",
    _key("number", _SERIAL),
    _required("probe", Text),
    _required("fingerprint", Text),
    _required("ok", Boolean),
    _required("at", Double),
    _required("summary", Text),
    Index("proofs_by_probe", "probe"),
    sqlite_autoincrement=True,
)

misses = _table(
    "misses",
    _key("hour", Integer),
    _key("probe", Text),
    _key("cause", Text),
    _required("slots", BigInteger),
)

review_turns = _table(
    "review_turns",
    _key("name", Text),
    _required("schedule", Text),
    _required("slot", Double),
    _required("since", Double),
    Column("owed_since", Double),
    Column("holder", Text),
    _required("lease_until", Double),
    Column("progress", Text),
)

missed_reviews = _table(
    "missed_reviews", _key("name", Text), _key("slot", Double), _required("in_part", Boolean)
)

action_items = _table(
    "action_items",
    _key("id", _SERIAL),
    _required("kind", Text),
    _required("scope", Text),
    sqlite_autoincrement=True,
)

action_item_changes = _table(
    "action_item_changes",
    _key("id", _SERIAL),
    _required("action_item", BigInteger),
    Column("sending", Text),
    _required("change", Text),
    Index("changes_by_action_item", "action_item", "id"),
    sqlite_autoincrement=True,
)

coverage_log = _table(
    "coverage_log",
    _key("id", _SERIAL),
    _required("at", Double),
    _required("promise", Text),
    _required("state", Text),
    _required("why", Text),
    sqlite_autoincrement=True,
)

claims = _table(
    "claims",
    _key("probe", Text),
    _required("run_id", Text),
    _required("trigger", Text),
    _required("queue", Text),
    _required("fingerprint", Text),
    Column("slot", Double),
    _required("off_schedule", Boolean),
    Column("worker", Text),
    Column("started_at", Double),
    Column("lease_until", Double),
)
