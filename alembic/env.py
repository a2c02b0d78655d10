"""Runs either database's history, on a connection handed in or on the database that the environment names."""

import os
from importlib import import_module

from alembic import context
from sqlalchemy import Connection, MetaData

from hereabouts_infra.db.database import Database


def run(connection: Connection, metadata: MetaData | None) -> None:
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()


if handed_in := context.config.attributes.get("connection"):
    run(handed_in, context.config.attributes.get("metadata"))
else:
    party = context.config.config_ini_section
    with Database(os.environ[f"HEREABOUTS_{party.upper()}_DATABASE_URL"]).write() as opened:
        run(opened, import_module(f"{party}.tables").metadata)
