import sqlalchemy as sa

from app.metadata import metadata
from app.users.tables import member_column

changes = sa.Table(
    "changes",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    member_column(index=True),
    sa.Column("event_id", sa.Text),
    sa.Column("invitation_id", sa.Text),
    sa.Column("push", sa.Text, nullable=False, server_default="none"),
)

# The ids that each write to the feed has skipped. Any of them that was handed out named a change that is lost.
feed_gaps = sa.Table(
    "feed_gaps",
    metadata,
    sa.Column("first_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("last_id", sa.BigInteger, nullable=False),
)
