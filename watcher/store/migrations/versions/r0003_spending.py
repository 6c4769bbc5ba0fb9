"""The count of paid requests."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "spending",
        Column("probe", Text, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("requests", BigInteger, nullable=False),
    )
