"""Whether an invitation has been answered. Only then does the server know that its owner has seen it."""

from collections.abc import Collection

import sqlalchemy as sa

from app.events.tables import invitations
from hereabouts_infra.db.queries import among

_ANSWERS = ("accepted", "waitlisted", "conditional", "declined", "withdrawn")

# A status such as `cancelled` takes the place of the answer, but the turn or the condition of an accept stays.
_HAD_ACCEPTED = (invitations.c.status != "pending") & (invitations.c.turn.is_not(None) | invitations.c.if_friends)


def answered_among(connection: sa.Connection, invitation_ids: Collection[str]) -> set[str]:
    if not invitation_ids:
        return set()
    query = sa.select(invitations.c.id).where(among(connection, invitations.c.id, invitation_ids))
    return set(connection.scalars(query.where(invitations.c.status.in_(_ANSWERS) | _HAD_ACCEPTED)))
