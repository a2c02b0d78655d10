"""Bring a database to the format that this release uses."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from hereabouts_infra.db.database import Database
from hereabouts_infra.db.locks import lock
from hereabouts_infra.setup_error import SetupError

_IN_CHECKOUT = Path(__file__).parents[2] / "alembic"
_IN_WHEEL = Path(__file__).parents[1] / "alembic"


def configuration(history: str, connection: Connection) -> Config:
    """`history` names a folder of revisions: `app` or `anonymizer`."""
    root = _IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT
    config = Config(attributes={"connection": connection})
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", str(root).replace("%", "%%"))
    config.set_main_option("version_locations", str(root / history).replace("%", "%%"))
    return config


def migrate(database: Database, history: str) -> None:
    """Upgrade in one transaction, so that a crash or a second migrator leaves nothing half done."""
    with database.write() as connection:
        lock(connection, "migrations")
        if not _is_current(connection, history):
            command.upgrade(configuration(history, connection), "head")


def require_current(database: Database, history: str) -> None:
    with database.read() as connection:
        if not _is_current(connection, history):
            raise SetupError(f"the database needs migrating: run `hereabouts migrate {history}`")


def _is_current(connection: Connection, history: str) -> bool:
    scripts = ScriptDirectory.from_config(configuration(history, connection))
    found = MigrationContext.configure(connection).get_current_revision()
    if found is not None and found not in {script.revision for script in scripts.walk_revisions()}:
        raise SetupError(f"the database is in format {found}, from a newer release or from the other server")
    return found == scripts.get_current_head()
