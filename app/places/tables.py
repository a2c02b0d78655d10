import sqlalchemy as sa

from app.metadata import metadata
from hereabouts_infra.db.database import Id

places = sa.Table(
    "places",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("layer", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("parent", sa.BigInteger),
    sa.Column("shape", sa.LargeBinary, nullable=False),  # WKB, in degrees
    sqlite_autoincrement=True,
)
