"""Results of self-tests, and missed slots by the hour."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "proofs",
        Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("probe", Text, nullable=False),
        Column("fingerprint", Text, nullable=False),
        Column("ok", Boolean, nullable=False),
        Column("at", Double, nullable=False),
        Column("summary", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("proofs_by_probe", "proofs", ["probe"])
    op.create_table(
        "misses",
        Column("hour", Integer, primary_key=True),
        Column("probe", Text, primary_key=True),
        Column("cause", Text, primary_key=True),
        Column("slots", BigInteger, nullable=False),
    )
