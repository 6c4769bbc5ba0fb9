"""Deliveries by alert and recipient, the watcher's own alerts, and why a ping's body was cut."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    delivered = op.get_bind().execute(sa.text("SELECT * FROM deliveries")).all()
    # What ended while it was muted, and was told to no one, stays untold.
    op.execute(
        "UPDATE incidents SET announcing = false WHERE muted AND resolved_at IS NOT NULL"
        " AND id NOT IN (SELECT incident_id FROM deliveries)"
    )
    op.drop_column("incidents", "muted")
    op.add_column("signals", sa.Column("unread", sa.Text))
    op.drop_table("deliveries")
    deliveries = op.create_table(
        "deliveries",
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("recipient", sa.Text, primary_key=True),
        sa.Column("told", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("opening", sa.Double),
    )
    rows = [
        {
            "topic": str(row.incident_id),
            "recipient": row.destination,
            "told": "closed" if row.resolution else "open",
            "at": row.at,
        }
        for row in delivered
    ]
    op.bulk_insert(deliveries, rows)
    op.create_table(
        "own_alerts",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("alert", sa.Text, nullable=False),
    )
