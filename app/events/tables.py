import sqlalchemy as sa

from app.counters import metadata
from app.users.tables import member_column
from hereabouts_infra.database import Id

events = sa.Table(
    "events",
    metadata,
    sa.Column("number", Id, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    member_column("organizer", index=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("starts_at", sa.BigInteger, nullable=False),
    sa.Column("lat", sa.Double, nullable=False),  # the venue that the organizer announces, not anyone's position
    sa.Column("lon", sa.Double, nullable=False),
    sa.Column("capacity", sa.Integer, nullable=False),
    sa.Column("min_friends", sa.Integer, nullable=False),
    sa.Column("requirements", sa.JSON, nullable=False),
    sa.Column("strategy", sa.Text, nullable=False),
    sa.Column("waves", sa.Integer, nullable=False),
    sa.Column("next_wave_at", sa.BigInteger, index=True),
    sqlite_autoincrement=True,
)

invitations = sa.Table(
    "invitations",
    metadata,
    sa.Column("number", Id, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("event", sa.BigInteger, sa.ForeignKey("events.number", ondelete="CASCADE"), nullable=False),
    member_column(index=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("wave", sa.Integer, nullable=False),
    sa.UniqueConstraint("event", "member"),
    sqlite_autoincrement=True,
)
