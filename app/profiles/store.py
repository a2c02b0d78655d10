"""Stored reports, and the schemas that they were drawn under."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from app import counters
from app.context import App
from app.profiles.reports import Reports, Source, decode, encode
from app.profiles.tables import reports, schemas
from hereabouts_core.default_schema import DEFAULT_SCHEMA
from hereabouts_core.profiles import ProfileSchema, Report, SchemaError
from hereabouts_infra.database import among, insert, insert_columns

_REPLACE = "(member) DO UPDATE SET schema_id = excluded.schema_id, preset = excluded.preset, codes = excluded.codes"


class Schemas:
    """The schema now served, and all earlier ones."""

    def __init__(self, server: App) -> None:
        self._database, self.current = server.database, DEFAULT_SCHEMA
        self._known = {self.current.id: self.current}

    def register(self) -> None:
        with self._database.write() as connection:
            row = insert(connection, schemas).values(id=self.current.id, content=self.current.model_dump_json())
            connection.execute(row.on_conflict_do_nothing())

    def get(self, schema_id: str | None) -> ProfileSchema:
        schema_id = schema_id or self.current.id
        if schema_id not in self._known:
            with self._database.read() as connection:
                content = connection.scalar(sa.select(schemas.c.content).where(schemas.c.id == schema_id))
            if content is None:
                raise SchemaError("schema_id: this server has never served that schema")
            self._known[schema_id] = ProfileSchema.model_validate_json(content)
        return self._known[schema_id]

    def checked(self, report: Report) -> tuple[Source, bytes]:
        schema = self.get(report.schema_id)
        schema.check(report)
        return Source(schema.id, report.preset), encode(schema, report)


def save(connection: sa.Connection, by_member: dict[int, tuple[Source, bytes]]) -> None:
    members = sorted(by_member)
    columns = {
        "schema_id": [by_member[each][0].schema_id for each in members],
        "preset": [by_member[each][0].preset for each in members],
        "codes": [by_member[each][1] for each in members],
    }
    insert_columns(connection, reports, {"member": members, **columns}, _REPLACE)
    counters.touch(connection, members)


def find(connection: sa.Connection, known: Schemas, member: int) -> Report | None:
    row = connection.execute(sa.select(reports).where(reports.c.member == member)).first()
    return decode(known.get(row.schema_id), row.preset, row.codes) if row else None


def load(connection: sa.Connection, into: Reports, members: Sequence[int] | None = None) -> list[int]:
    """Read these members' reports, or everyone's, into the rows with their numbers. Return who has one."""
    query = sa.select(reports).where(sa.true() if members is None else among(connection, reports.c.member, members))
    by_source: dict[tuple[str, str], tuple[list[int], list[bytes]]] = defaultdict(lambda: ([], []))
    for member, schema_id, preset, codes in connection.execute(query):
        owners, packed = by_source[schema_id, preset]
        owners.append(member)
        packed.append(codes)
    for source, (owners, packed) in by_source.items():
        into.grow(max(owners) + 1)
        into.assign(np.array(owners), Source(*source), b"".join(packed))
    return [member for owners, _ in by_source.values() for member in owners]
