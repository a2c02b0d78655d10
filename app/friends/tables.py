import sqlalchemy as sa

from app.metadata import metadata
from app.users.tables import member_column

# Each friendship is stored in both directions, so the one foreign key covers both friends.
friendships = sa.Table(
    "friendships",
    metadata,
    member_column(primary_key=True),
    sa.Column("friend", sa.BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

friend_requests = sa.Table(
    "friend_requests",
    metadata,
    member_column(primary_key=True),
    member_column("other", primary_key=True, index=True),
)

# A row of any kind keeps two people from being suggested to one another: a `block`, a `dismissal`, or an `unfriending`,
# which lasts until they are friends again. A block keeps them apart everywhere.
blocks_and_dismissals = sa.Table(
    "blocks_and_dismissals",
    metadata,
    member_column(primary_key=True),
    member_column("other", primary_key=True, index=True),
    sa.Column("kind", sa.Text, primary_key=True),
)
