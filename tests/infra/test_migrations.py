from contextlib import closing
from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic import command

from hereabouts_infra.db import migrations
from hereabouts_infra.db.database import Database
from hereabouts_infra.setup_error import SetupError


@pytest.mark.parametrize("party", ["app", "anonymizer"])
def test_the_history_gives_exactly_the_tables_and_can_be_undone(databases, party):
    with closing(Database(databases.empty())) as database:
        with pytest.raises(SetupError, match=f"hereabouts migrate {party}"):
            migrations.require_current(database, party)
        migrations.migrate(database, party)
        with database.write() as connection:
            config = migrations.configuration(party, connection)
            config.attributes["metadata"] = import_module(f"{party}.tables").metadata
            command.check(config)
            command.downgrade(config, "base")
            assert sa.inspect(connection).get_table_names() == ["alembic_version"]


def test_a_database_from_a_newer_release_or_the_other_server_is_refused(databases):
    with closing(Database(databases.empty(databases.templates["anonymizer"]))) as database:
        for action in (migrations.migrate, migrations.require_current):
            with pytest.raises(SetupError, match="newer release or from the other server"):
                action(database, "app")
