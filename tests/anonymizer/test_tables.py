from contextlib import closing

import sqlalchemy as sa
from alembic import command

from anonymizer import tables
from hereabouts_infra.db import migrations
from hereabouts_infra.db.database import Database

RENAMED = {
    "tallies": tables.outcome_counts,
    "stays": tables.unsealed_stays,
    "marks": tables.unsealed_fingerprints,
    "spans": tables.unsealed_read_ranges,
}


def insert_a_row_of_ones(connection, table):
    connection.execute(table.insert().values({column.name: column.type.python_type(1) for column in table.c}))


def assert_has_its_row_and_conventional_names(connection, name):
    inspector = sa.inspect(connection)
    assert connection.scalar(sa.text(f"SELECT count(*) FROM {name}")) == 1
    assert inspector.get_pk_constraint(name)["name"] == f"pk_{name}"
    (owner,) = inspector.get_foreign_keys(name)
    assert (owner["name"], owner["options"]) == (f"fk_{name}_person", {"ondelete": "CASCADE"})
    assert all(index["name"] == f"ix_{name}_{index['column_names'][0]}" for index in inspector.get_indexes(name))


def test_renamed_tables_keep_their_rows_and_constraints_both_ways(databases):
    with closing(Database(databases.empty(databases.templates["anonymizer"]))) as database:
        with database.write() as connection:
            for table in (tables.people, *RENAMED.values()):
                insert_a_row_of_ones(connection, table)
            command.downgrade(migrations.configuration("anonymizer", connection), "anonymizer_0002")
            for old_name in RENAMED:
                assert_has_its_row_and_conventional_names(connection, old_name)
        migrations.migrate(database, "anonymizer")
        with database.read() as connection:
            for table in RENAMED.values():
                assert_has_its_row_and_conventional_names(connection, table.name)
