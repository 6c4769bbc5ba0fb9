"""Versions of the probes' rows."""

from alembic import op
from sqlalchemy import BigInteger, Column

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("probe_states", Column("version", BigInteger, nullable=False, server_default="0"))
    counter = op.create_table("state_version", Column("number", BigInteger, primary_key=True))
    op.bulk_insert(counter, [{"number": 0}])
