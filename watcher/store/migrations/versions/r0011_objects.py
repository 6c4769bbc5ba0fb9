"""A debt gets one record for each object, and a time for its next revisit.

Losses, the webhook inbox and events get tables. Each incident gets its events, and silences and
marks get columns for their labels and their author.
"""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

from watcher.store.migrations.timelines import convert_incidents

revision = "0011"
down_revision = "0010"

_UNCHANGED = ("marker", "probe", "created_at", "address", "recipe", "values", "hidden", "account")
_PLACEHOLDER = re.compile(r"\{\{\s*([\w-]+)")


def upgrade() -> None:
    _upgrade_reviews()
    op.add_column("debts", sa.Column("revisit", sa.Text))
    op.add_column("debts", sa.Column("revisit_age", sa.Double))
    op.add_column("debts", sa.Column("revisit_at", sa.Double))
    op.create_index("debts_by_revisit", "debts", ["revisit"])
    op.create_table(
        "losses",
        sa.Column("probe", sa.Text, primary_key=True),
        sa.Column("reason", sa.Text, primary_key=True),
        sa.Column("age", sa.Double, primary_key=True),
        sa.Column("marker", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
    )
    op.create_table(
        "webhooks",
        sa.Column("marker", sa.Text, primary_key=True),
        sa.Column("inbox", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("headers", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "inbox_refusals",
        sa.Column("inbox", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("why", sa.Text, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("incident", sa.BigInteger),
        sa.Column("probe", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("is_action", sa.Boolean, nullable=False),
        sa.Column("event", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("events_by_incident", "events", ["incident", "id"])
    op.create_index("events_by_people", "events", ["is_action", "id"])
    for table in ("silences", "marks"):
        op.add_column(table, sa.Column("limited_to", sa.Text))
        op.add_column(table, sa.Column("set_by", sa.Text))
    convert_incidents(op.get_bind())
    connection, debts = op.get_bind(), sa.table("debts", sa.column("marker"), sa.column("debt"))
    for marker, stored in connection.execute(sa.select(debts.c.marker, debts.c.debt)).all():
        converted = json.dumps(_converted(json.loads(stored)))
        connection.execute(sa.update(debts).where(debts.c.marker == marker).values(debt=converted))


def _converted(old: dict[str, Any]) -> dict[str, Any]:
    """Every teardown step that is still owed becomes a chore. A sweep then finds its object."""
    new = {key: old[key] for key in (*_UNCHANGED, "queue") if key in old}
    accepted = old.get("torn_down", ())
    chores = {
        f"teardown.{name}": "accepted" if name in accepted else "in_doubt"
        for name in old.get("teardown", ())
        if _may_be_needed(old, name)
    }
    return new | {"objects": {"main": _main(old)}, "chores": chores, "problem": old.get("note", "")}


def _may_be_needed(old: dict[str, Any], name: str) -> bool:
    """A step is not needed if its URL has the id of a parent whose create was never sent."""
    probe = old["recipe"]["probe"]
    known = {*old.get("values", ()), *old.get("unsure", ())}
    from_setup = {n for step in probe.get("setup", {}).values() for n in step.get("capture", ())}
    url = probe.get("teardown", {}).get(name, {}).get("url", "")
    return from_setup.intersection(_PLACEHOLDER.findall(url.partition("?")[0])) <= known


def _main(old: dict[str, Any]) -> dict[str, Any]:
    existence = old.get("existence", "none")
    if existence == "none":
        return {"existence": "gone", "gone_at": old["created_at"], "writes": {"delete": "accepted"}}
    # The first release did not store what became of the delete, so it may have arrived.
    deletion = old.get("deletion", "in_doubt")
    return {
        "existence": existence,
        "id_is_proven": bool(old.get("witnesses")),
        "taken_over": old.get("taken_over", False),
        "shown_by": old.get("shapes", {}),
        "writes": {} if deletion == "not_sent" else {"delete": deletion},
        "possible": old.get("possible", False),
    }


def _upgrade_reviews() -> None:
    """Add the tables for action items and past coverage, and a team to each missed review."""
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "action_items",
        sa.Column("id", serial, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "action_item_changes",
        sa.Column("id", serial, primary_key=True),
        sa.Column("action_item", sa.BigInteger, nullable=False),
        sa.Column("sending", sa.Text),
        sa.Column("change", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("changes_by_action_item", "action_item_changes", ["action_item", "id"])
    op.create_table(
        "coverage_log",
        sa.Column("id", serial, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("promise", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("why", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    # SQLite cannot change a primary key, so the table is made anew.
    old = op.get_bind().execute(sa.text("SELECT slot, in_part FROM missed_reviews")).all()
    op.drop_table("missed_reviews")
    missed = op.create_table(
        "missed_reviews",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("slot", sa.Double, primary_key=True),
        sa.Column("in_part", sa.Boolean, nullable=False),
    )
    rows = [{"name": "review", "slot": slot, "in_part": bool(in_part)} for slot, in_part in old]
    op.bulk_insert(missed, rows)
