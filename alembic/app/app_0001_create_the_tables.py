"""Create the tables"""

import sqlalchemy as sa
from alembic import op

revision = "app_0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_counters")),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("arguments", sa.JSON(), nullable=False),
        sa.Column("run_at", sa.BigInteger(), nullable=True),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
    )
    with op.batch_alter_table("jobs", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_jobs_kind_run_at"), ["kind", "run_at"], unique=False)

    op.create_table(
        "keys",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("hash", name=op.f("pk_keys")),
    )
    op.create_table(
        "maps",
        sa.Column("drawn_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("epsilon", sa.Double(), nullable=False),
        sa.Column("delta", sa.Double(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("drawn_at", name=op.f("pk_maps")),
    )
    op.create_table(
        "places",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("layer", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("parent", sa.BigInteger(), nullable=True),
        sa.Column("shape", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_places")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "profile_schemas",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_profile_schemas")),
    )
    op.create_table(
        "rate_counts",
        sa.Column("minute", sa.BigInteger(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("minute", "caller", name=op.f("pk_rate_counts")),
    )
    op.create_table(
        "snapshots",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("taken_at", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_snapshots")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tie_generations",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("computed_at", sa.BigInteger(), nullable=True),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("weights", sa.JSON(), nullable=True),
        sa.Column("built_at", sa.BigInteger(), nullable=False),
        sa.Column("basis", sa.BigInteger(), nullable=False),
        sa.Column("refreshed", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tie_generations")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tombstones",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("is_pending", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("hash", name=op.f("pk_tombstones")),
    )
    with op.batch_alter_table("tombstones", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_tombstones_is_pending"), ["is_pending"], unique=False)

    op.create_table(
        "touched",
        sa.Column("member", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("member", name=op.f("pk_touched")),
    )
    with op.batch_alter_table("touched", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_touched_revision"), ["revision"], unique=False)

    op.create_table(
        "unclaimed_visits",
        sa.Column("pseudonym", sa.Text(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("end", sa.BigInteger(), nullable=False),
        sa.Column("tile", sa.BigInteger(), nullable=False),
        sa.Column("received_day", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("pseudonym", "start", "end", "tile", name=op.f("pk_unclaimed_visits")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "used_link_codes",
        sa.Column("nonce", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("nonce", name=op.f("pk_used_link_codes")),
    )
    with op.batch_alter_table("used_link_codes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_used_link_codes_expires_at"), ["expires_at"], unique=False)

    op.create_table(
        "users",
        sa.Column("member", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("discoverable", sa.Boolean(), nullable=False),
        sa.Column("community", sa.Text(), nullable=True),
        sa.Column("pseudonym", sa.Text(), nullable=True),
        sa.Column("usual_tile", sa.BigInteger(), nullable=True),
        sa.Column("parted_in", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("member", name=op.f("pk_users")),
        sa.UniqueConstraint("id", name=op.f("uq_users_id")),
        sa.UniqueConstraint("pseudonym", name=op.f("uq_users_pseudonym")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "avoidances",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("other", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_avoidances_member"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["other"], ["users.member"], name=op.f("fk_avoidances_other"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("member", "other", "kind", name=op.f("pk_avoidances")),
    )
    with op.batch_alter_table("avoidances", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_avoidances_other"), ["other"], unique=False)

    op.create_table(
        "changes",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=True),
        sa.Column("invitation_id", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_changes_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_changes")),
    )
    with op.batch_alter_table("changes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_changes_member"), ["member"], unique=False)

    op.create_table(
        "events",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("organizer", sa.BigInteger(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("request_hash", sa.Text(), nullable=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("starts_at", sa.BigInteger(), nullable=False),
        sa.Column("ends_at", sa.BigInteger(), nullable=False),
        sa.Column("respond_by", sa.BigInteger(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("lat", sa.Double(), nullable=False),
        sa.Column("lon", sa.Double(), nullable=False),
        sa.Column("capacity", sa.Integer(), nullable=False),
        sa.Column("min_friends", sa.Integer(), nullable=False),
        sa.Column("requirements", sa.JSON(), nullable=False),
        sa.Column("only_if_free", sa.Boolean(), nullable=False),
        sa.Column("within_reach", sa.Boolean(), nullable=False),
        sa.Column("newcomer_share", sa.Double(), nullable=False),
        sa.Column("strategy", sa.Text(), nullable=False),
        sa.Column("is_cancelled", sa.Boolean(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("seats_taken", sa.Integer(), nullable=False),
        sa.Column("shortfall", sa.Integer(), nullable=False),
        sa.Column("waves", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["organizer"], ["users.member"], name=op.f("fk_events_organizer"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_events")),
        sa.UniqueConstraint("id", name=op.f("uq_events_id")),
        sa.UniqueConstraint("organizer", "idempotency_key", name=op.f("uq_events_organizer_idempotency_key")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("events", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_events_due_at"), ["due_at"], unique=False)

    op.create_table(
        "friend_requests",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("other", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["member"], ["users.member"], name=op.f("fk_friend_requests_member"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["other"], ["users.member"], name=op.f("fk_friend_requests_other"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("member", "other", name=op.f("pk_friend_requests")),
    )
    with op.batch_alter_table("friend_requests", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_friend_requests_other"), ["other"], unique=False)

    op.create_table(
        "friendships",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("friend", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_friendships_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("member", "friend", name=op.f("pk_friendships")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reports",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("schema_id", sa.Text(), nullable=False),
        sa.Column("preset", sa.Text(), nullable=False),
        sa.Column("region", sa.BigInteger(), nullable=False),
        sa.Column("codes", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_reports_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("member", name=op.f("pk_reports")),
    )
    op.create_table(
        "standings",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("week", sa.Integer(), nullable=False),
        sa.Column("invited_that_week", sa.Integer(), nullable=False),
        sa.Column("thousandths_shown", sa.BigInteger(), nullable=False),
        sa.Column("accepted", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_standings_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("member", name=op.f("pk_standings")),
    )
    with op.batch_alter_table("standings", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_standings_revision"), ["revision"], unique=False)

    op.create_table(
        "tie_backlog",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("changes", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_tie_backlog_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("member", name=op.f("pk_tie_backlog")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tie_lists",
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("entries", sa.LargeBinary(), nullable=False),
        sa.Column("signature", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_tie_lists_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("generation", "member", name=op.f("pk_tie_lists")),
    )
    with op.batch_alter_table("tie_lists", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_tie_lists_member"), ["member"], unique=False)

    op.create_table(
        "user_tokens",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_user_tokens_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("hash", name=op.f("pk_user_tokens")),
        sqlite_with_rowid=False,
    )
    with op.batch_alter_table("user_tokens", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_user_tokens_member"), ["member"], unique=False)

    op.create_table(
        "visits",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("end", sa.BigInteger(), nullable=False),
        sa.Column("tile", sa.BigInteger(), nullable=False),
        sa.Column("received_day", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_visits_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("member", "start", "end", "tile", name=op.f("pk_visits")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "invitations",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("event", sa.BigInteger(), nullable=False),
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("wave", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("fit", sa.Double(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["event"], ["events.number"], name=op.f("fk_invitations_event"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_invitations_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_invitations")),
        sa.UniqueConstraint("event", "member", name=op.f("uq_invitations_event_member")),
        sa.UniqueConstraint("id", name=op.f("uq_invitations_id")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("invitations", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_invitations_member_number"), ["member", "number"], unique=False)


def downgrade() -> None:
    with op.batch_alter_table("invitations", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_invitations_member_number"))

    op.drop_table("invitations")
    op.drop_table("visits")
    with op.batch_alter_table("user_tokens", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_user_tokens_member"))

    op.drop_table("user_tokens")
    with op.batch_alter_table("tie_lists", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_tie_lists_member"))

    op.drop_table("tie_lists")
    op.drop_table("tie_backlog")
    with op.batch_alter_table("standings", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_standings_revision"))

    op.drop_table("standings")
    op.drop_table("reports")
    op.drop_table("friendships")
    with op.batch_alter_table("friend_requests", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_friend_requests_other"))

    op.drop_table("friend_requests")
    with op.batch_alter_table("events", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_events_due_at"))

    op.drop_table("events")
    with op.batch_alter_table("changes", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_changes_member"))

    op.drop_table("changes")
    with op.batch_alter_table("avoidances", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_avoidances_other"))

    op.drop_table("avoidances")
    op.drop_table("users")
    with op.batch_alter_table("used_link_codes", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_used_link_codes_expires_at"))

    op.drop_table("used_link_codes")
    op.drop_table("unclaimed_visits")
    with op.batch_alter_table("touched", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_touched_revision"))

    op.drop_table("touched")
    with op.batch_alter_table("tombstones", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_tombstones_is_pending"))

    op.drop_table("tombstones")
    op.drop_table("tie_generations")
    op.drop_table("snapshots")
    op.drop_table("rate_counts")
    op.drop_table("profile_schemas")
    op.drop_table("places")
    op.drop_table("maps")
    op.drop_table("keys")
    with op.batch_alter_table("jobs", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_jobs_kind_run_at"))

    op.drop_table("jobs")
    op.drop_table("counters")
