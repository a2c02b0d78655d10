import sqlalchemy as sa

from app.metadata import metadata
from app.users.tables import member_column

# A community has no row of its own: it exists while it has a member.
memberships = sa.Table(
    "memberships",
    metadata,
    sa.Column("community", sa.Text, primary_key=True),
    member_column(primary_key=True, index=True),
    sa.Column("is_host", sa.Boolean, nullable=False),
    # False if only `community` on the user has put them there, so that changing that field takes them out.
    sa.Column("is_listed", sa.Boolean, nullable=False),
    sqlite_with_rowid=False,
)

# Whom the backend has removed from a community and not put back. Their own token cannot put them back.
community_removals = sa.Table(
    "community_removals",
    metadata,
    member_column(primary_key=True),
    sa.Column("community", sa.Text, primary_key=True),
    sqlite_with_rowid=False,
)
