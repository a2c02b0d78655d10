import sqlalchemy as sa

from app.metadata import metadata

console_sessions = sa.Table(
    "console_sessions",
    metadata,
    sa.Column("token_hash", sa.Text, primary_key=True),
    sa.Column("key_hash", sa.Text, nullable=False),  # of the backend key that opened the session
    sa.Column("expires_at", sa.BigInteger, nullable=False),
)
