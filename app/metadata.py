"""The SQLAlchemy metadata that every feature adds its tables to. `app.tables` gathers them all."""

from hereabouts_infra.db.database import new_metadata

metadata = new_metadata()
