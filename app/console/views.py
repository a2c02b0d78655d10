"""What each page of the console shows."""

from collections import Counter
from collections.abc import Collection
from datetime import date
from typing import Any

import numpy as np
import sqlalchemy as sa

from app import audit, counters
from app.console import drawing
from app.console.drawing import Bar, Node, Viewport
from app.context import App
from app.events import store as event_store
from app.events.member_cache import LIKELY_TIE
from app.events.tables import events, invitations
from app.friends.store import friendships_among
from app.friends.tables import friendships
from app.places.store import PlaceCache
from app.places.tree import PlaceTree
from app.profiles.tables import reports
from app.ties import store as ties
from app.ties import suggestions
from app.ties.loading import load_evidence
from app.users import store as user_store
from app.users.tables import users
from app.visits import store as visit_store
from app.visits.tables import erased_pseudonyms, unclaimed_visits, visits
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints
from hereabouts_core.limits import DAY
from hereabouts_infra.db.queries import fetch_columns
from hereabouts_infra.http.pages import PageRequest
from hereabouts_infra.runtime.tables import jobs

Context = dict[str, Any]

_ROWS = 50
_MOST_NODES = 80
_EPOCH = date(1970, 1, 1)


def overview(server: App, connection: sa.Connection) -> Context:
    def count(table: sa.Table, *where: sa.ColumnElement[bool]) -> int:
        return connection.execute(sa.select(sa.func.count()).select_from(table).where(*where)).scalar_one()

    totals = {"Users": count(users), "Friendships": count(friendships) // 2, "Visits": count(visits)}
    order = (jobs.c.id != jobs.c.kind), jobs.c.finished_at.desc().nulls_first()
    return {
        "totals": totals | {"Noised profiles": count(reports), "Events": count(events)},
        "last_delivery": counters.value(connection, counters.LAST_DELIVERY_AT),
        "deliveries": {
            "Crowds received, repeats too": counters.value(connection, counters.CROWDS_RECEIVED),
            "Accounts linked to a pseudonym": count(users, users.c.pseudonym.is_not(None)),
            "Visits with no account yet": count(unclaimed_visits),
            "Erasures still to reach the anonymizer": count(erased_pseudonyms, erased_pseudonyms.c.is_pending),
        },
        "jobs": connection.execute(sa.select(jobs).order_by(*order).limit(12)).all(),
    }


def cloak_map(
    server: App, connection: sa.Connection, view: Viewport | None, since: date | None, until: date | None
) -> Context:
    query = sa.select(visits.c.tile, sa.func.count(), sa.func.min(visits.c.start), sa.func.max(visits.c.end)).group_by(
        visits.c.tile
    )
    query = query.where(visits.c.end > (since - _EPOCH).days * DAY) if since else query
    query = query.where(visits.c.start < ((until - _EPOCH).days + 1) * DAY) if until else query
    tile, count, start, end = fetch_columns(connection, query)
    if not len(tile):
        return {"picture": None}
    inverse = np.unique(tiles.area_of(tile), return_inverse=True)[1]
    by_area, tree = np.bincount(inverse, count), server.kept(PlaceCache).current().tree
    busiest = []
    for area in np.argsort(-by_area)[:6]:
        inside = inverse == area
        around = _view_of(tile[inside], count[inside])
        busiest.append((_name_of(tree, around.lat, around.lon), int(by_area[area]), around))
    picture = _picture(server, connection, view or busiest[0][2], tile, count)
    return {"picture": picture, "busiest": busiest, "total": int(count.sum()), "first": start.min(), "last": end.max()}


def _name_of(tree: PlaceTree, lat: float, lon: float) -> str:
    """The place that covers some ten kilometres around, or else the widest one here."""
    wide, narrow = (tree.path(tree.region(tiles.locate([lat], [lon], zoom))[0]) for zoom in (12, 17))
    return "".join(wide[-1:] or narrow[:1]) or f"{abs(lat):.1f}°{'NS'[lat < 0]} {abs(lon):.1f}°{'EW'[lon < 0]}"


def _view_of(tile: Ints, count: Ints) -> Viewport:
    """Frame most of the finer visits of the busiest area, so that a few far trips do not shrink the rest."""
    inverse = np.unique(tiles.area_of(tile), return_inverse=True)[1]
    home = inverse == np.bincount(inverse, count).argmax()
    shown = home & (tiles.zoom_of(tile) >= min(13, tiles.zoom_of(tile[home]).max()))
    box = [np.repeat(side[shown], np.minimum(count[shown], 200)) for side in tiles.bounds(tile)]
    south, west, north, east = (np.percentile(side, share) for side, share in zip(box, (2, 2, 98, 98), strict=True))
    return Viewport.around(np.array([south, north]), np.array([west, east]))


def _picture(server: App, connection: sa.Connection, view: Viewport, tile: Ints, count: Ints) -> Context:
    outlines = drawing.outlines(view, server.kept(PlaceCache).current().tree)
    return {"view": view, "squares": drawing.squares(view, tile, count), "outlines": outlines}


def crowds(_: App, connection: sa.Connection) -> Context:
    found = audit.audit(load_evidence(connection, with_unclaimed=True))
    return {
        "audit": found,
        "charts": {title: [Bar(*each) for each in counts.items()] for title, counts in found.distributions().items()},
    }


def people(_: App, connection: sa.Connection, search: str) -> Context:
    visit_count, friend_count = (
        sa.select(sa.func.count()).where(table.c.member == users.c.member).scalar_subquery()
        for table in (visits, friendships)
    )
    query = sa.select(users, visit_count.label("visits"), friend_count.label("friends"))
    query = query.where(users.c.id.contains(search, autoescape=True)).order_by(users.c.id).limit(_ROWS)
    return {"people": connection.execute(query).all(), "search": search, "most": _ROWS}


def person(server: App, connection: sa.Connection, user_id: str) -> Context:
    user = user_store.by_id(server.database, user_id)
    tile, count = fetch_columns(
        connection, sa.select(visits.c.tile, sa.func.count()).filter_by(member=user.member).group_by("tile")
    )
    suggested = suggestions.read(server.database, user.member)[0][:12] if user.discoverable else []
    theirs = sa.select(users.c.member, users.c.id).join_from(friendships, users, friendships.c.friend == users.c.member)
    friends = connection.execute(theirs.where(friendships.c.member == user.member).limit(25)).all()
    nodes = {
        user.member: Node(user.id, "centre"),
        **{member: Node(name, "friend", "friend") for member, name in friends},
    }
    members = user_store.members_by_id(connection, (each[1] for each in suggested))
    likely = {
        members[name]: Node(name, "likely", f"likely tie, {score:.0%}")
        for _, name, score, _, _ in suggested
        if name in members
    }
    nodes |= likely
    edges = [*_friendships(connection, nodes), *((user.member, other, "likely") for other in likely)]
    return {
        "user": user,
        "total": int(count.sum()),
        "picture": _picture(server, connection, _view_of(tile, count), tile, count) if len(tile) else None,
        "visits": visit_store.page(server, user.member, PageRequest(15, None))["items"],
        "ties": suggested,
        "network": drawing.network(nodes, edges) if len(nodes) > 1 else None,
    }


def _friendships(connection: sa.Connection, members: Collection[int]) -> list[tuple[int, int, str]]:
    return [(a, b, "friend") for a, b in friendships_among(connection, members) if a < b]


def event_list(server: App, connection: sa.Connection) -> Context:
    rows = connection.execute(event_store.WITH_ORGANIZERS.order_by(events.c.number.desc()).limit(_ROWS))
    return {"events": list(event_store.event_views(rows, server.clock()).values())}


def event(server: App, connection: sa.Connection, event_id: str, wave: int | None) -> Context:
    stored = event_store.get(connection, event_id)
    view, wave = event_store.view(connection, stored.number, server.clock()), min(wave or stored.waves, stored.waves)
    rows = connection.execute(event_store.INVITATIONS.where(invitations.c.event == stored.number)).all()
    drawn = sorted(rows, key=lambda row: (row.status == "pending", -row.fit, row.member))[:_MOST_NODES]
    nodes = {stored.organizer: Node(view.organizer_id, "centre", "organizer")}
    for row in drawn:
        kind = f"{'newcomer ' * (row.reason == 'newcomer')}{'coming' if row.status == 'accepted' else 'quiet'}"
        nodes[row.member] = Node(
            row.user_id, kind + " latest" * (row.wave == wave), f"wave {row.wave}, {row.reason}, {row.status}"
        )
    generation = ties.current(connection)
    likely = []
    if generation and generation.method == "default":
        pairs = ties.lists(connection, generation.id, nodes).pairs
        pairs = pairs.where(
            (pairs.score >= LIKELY_TIE) & (pairs.person < pairs.other) & np.isin(pairs.other, list(nodes))
        )
        likely = [(a, b, "likely") for a, b in zip(pairs.person.tolist(), pairs.other.tolist(), strict=True)]
    by_wave = [
        Counter(label for row in rows if row.wave == n for label in ("invited", row.status, row.reason))
        for n in range(1, stored.waves + 1)
    ]
    edges = [*_friendships(connection, nodes), *likely]
    later = {row.member for row in rows if row.wave > wave}
    return {
        "event": view,
        "wave": wave,
        "by_wave": by_wave,
        "left_out": sum(row.wave <= wave and row.member not in nodes for row in rows),
        "network": drawing.network(nodes, edges, later) if len(rows) > len(later) else None,
    }
