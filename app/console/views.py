"""What each page of the console shows."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
import sqlalchemy as sa
from starlette.datastructures import QueryParams

from app import audit, counters
from app.communities import store as communities
from app.console import drawing
from app.console.drawing import Bar, Node, Viewport
from app.context import App
from app.events import store as event_store
from app.events import views as event_views
from app.events.member_cache import LIKELY_TIE
from app.events.tables import events, invitations
from app.friends.store import friendships_among
from app.friends.tables import friendships
from app.places.store import PlaceCache
from app.places.tree import PlaceTree
from app.profiles.store import Schemas
from app.profiles.tables import reports
from app.stats.reading import SnapshotReader
from app.stats.snapshots import SnapshotCache
from app.ties import store as ties
from app.ties import suggestions
from app.ties.loading import load_evidence
from app.users import store as user_store
from app.users.tables import users
from app.visits import store as visit_store
from app.visits.tables import erased_pseudonyms, unclaimed_visits, visits
from hereabouts_core import tiles
from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.limits import DAY
from hereabouts_core.profiles import AREA, SchemaError
from hereabouts_infra.db.queries import Row, fetch_columns
from hereabouts_infra.http.pages import PageRequest
from hereabouts_infra.runtime.tables import jobs

Context = dict[str, Any]

_ROWS = 50
_JOBS_SHOWN = 12
_AREAS_SHOWN = 6
_VISITS_SHOWN = 15
_FRIENDS_SHOWN = 25
_SUGGESTIONS_SHOWN = 12
_INVITEES_SHOWN = 80

_TOWN_ZOOM = 12
"""Its tiles are some ten kilometres wide."""
_POINT_ZOOM = 17
_FRAMED_ZOOM = 13
"""Coarser tiles do not decide how a map is framed, unless there are no others."""
_MOST_FRAMING_WEIGHT = 200
"""A tile counts for at most this many visits in the framing."""
_UNFRAMED_PERCENT = 2
"""Of the visits, at each side of the map."""

_EPOCH = date(1970, 1, 1)


def overview(server: App, connection: sa.Connection) -> Context:
    def count(table: sa.Table, *where: sa.ColumnElement[bool]) -> int:
        return connection.execute(sa.select(sa.func.count()).select_from(table).where(*where)).scalar_one()

    is_one_off = jobs.c.id != jobs.c.kind
    latest_jobs = sa.select(jobs).order_by(is_one_off, jobs.c.finished_at.desc().nulls_first()).limit(_JOBS_SHOWN)
    return {
        "totals": {
            "Users": count(users),
            "Friendships": count(friendships) // 2,  # each is stored in both directions
            "Visits": count(visits),
            "Noised profiles": count(reports),
            "Events": count(events),
        },
        "last_delivery": counters.value(connection, counters.LAST_DELIVERY_AT),
        "deliveries": {
            "Crowds received, repeats too": counters.value(connection, counters.CROWDS_RECEIVED),
            "Accounts linked to a pseudonym": count(users, users.c.pseudonym.is_not(None)),
            "Visits with no account yet": count(unclaimed_visits),
            "Erasures still to reach the anonymizer": count(erased_pseudonyms, erased_pseudonyms.c.is_pending),
        },
        "jobs": connection.execute(latest_jobs).all(),
    }


def cloak_map(
    server: App, connection: sa.Connection, view: Viewport | None, since: date | None, until: date | None
) -> Context:
    query = sa.select(visits.c.tile, sa.func.count(), sa.func.min(visits.c.start), sa.func.max(visits.c.end))
    if since:
        query = query.where(visits.c.end > _start_of(since))
    if until:
        query = query.where(visits.c.start < _start_of(until) + DAY)
    tile, count, start, end = fetch_columns(connection, query.group_by(visits.c.tile))
    if not len(tile):
        return {"picture": None}
    tree = server.instance_of(PlaceCache).current().tree
    busiest = _busiest_areas(tree, tile, count)
    return {
        "picture": _picture(tree, view or busiest[0].view, tile, count),
        "busiest": busiest,
        "total": int(count.sum()),
        "first": start.min(),
        "last": end.max(),
    }


def _start_of(day: date) -> int:
    return (day - _EPOCH).days * DAY


class _Area(NamedTuple):
    name: str
    visits: int
    view: Viewport


def _busiest_areas(tree: PlaceTree, tile: Ints, count: Ints) -> list[_Area]:
    _, area_number = np.unique(tiles.area_of(tile), return_inverse=True)
    visits_by_area = np.bincount(area_number, weights=count)
    busiest = []
    for area in np.argsort(-visits_by_area)[:_AREAS_SHOWN]:
        is_inside = area_number == area
        view = _view_of(tile[is_inside], count[is_inside])
        busiest.append(_Area(_name_of(tree, view.lat, view.lon), int(visits_by_area[area]), view))
    return busiest


def _name_of(tree: PlaceTree, lat: float, lon: float) -> str:
    """The place that covers some ten kilometres around, or else the widest one here, or else the coordinates."""

    def places_covering(zoom: int) -> list[str]:
        (region,) = tree.region(tiles.locate([lat], [lon], zoom))
        return tree.path(region)

    around = places_covering(_TOWN_ZOOM)
    if around:
        return around[-1]
    here = places_covering(_POINT_ZOOM)
    if here:
        return here[0]
    north_or_south = "S" if lat < 0 else "N"
    east_or_west = "W" if lon < 0 else "E"
    return f"{abs(lat):.1f}°{north_or_south} {abs(lon):.1f}°{east_or_west}"


def _view_of(tile: Ints, count: Ints) -> Viewport:
    """Frame most of the finer visits of the busiest area, so that a few far trips do not shrink the rest."""
    _, area_number = np.unique(tiles.area_of(tile), return_inverse=True)
    is_in_busiest = area_number == np.bincount(area_number, weights=count).argmax()
    zoom = tiles.zoom_of(tile)
    is_framed = is_in_busiest & (zoom >= min(_FRAMED_ZOOM, zoom[is_in_busiest].max()))
    weight = np.minimum(count[is_framed], _MOST_FRAMING_WEIGHT)

    def percentile(edge: Floats, percent: int) -> float:
        return float(np.percentile(np.repeat(edge, weight), percent))

    box = tiles.bounds(tile[is_framed])
    south = percentile(box.south, _UNFRAMED_PERCENT)
    north = percentile(box.north, 100 - _UNFRAMED_PERCENT)
    west = percentile(box.west, _UNFRAMED_PERCENT)
    east = percentile(box.east, 100 - _UNFRAMED_PERCENT)
    return Viewport.around(np.array([south, north]), np.array([west, east]))


def _picture(tree: PlaceTree, view: Viewport, tile: Ints, count: Ints) -> Context:
    return {"view": view, "squares": drawing.squares(view, tile, count), "outlines": drawing.outlines(view, tree)}


def crowds(_: App, connection: sa.Connection) -> Context:
    found = audit.audit(load_evidence(connection, with_unclaimed=True))
    charts = {}
    for title, counts in found.distributions().items():
        charts[title] = [Bar(label, count) for label, count in counts.items()]
    return {"audit": found, "charts": charts}


def people(_: App, connection: sa.Connection, search: str) -> Context:
    def rows_of_the_user(table: sa.Table) -> sa.ScalarSelect[int]:
        return sa.select(sa.func.count()).where(table.c.member == users.c.member).scalar_subquery()

    query = sa.select(users, rows_of_the_user(visits).label("visits"), rows_of_the_user(friendships).label("friends"))
    query = query.where(users.c.id.contains(search, autoescape=True)).order_by(users.c.id).limit(_ROWS)
    rows = connection.execute(query).all()
    their_communities = communities.memberships_by_member(connection, [row.member for row in rows])
    return {"people": rows, "communities": their_communities, "search": search, "most": _ROWS}


def person(server: App, connection: sa.Connection, user_id: str) -> Context:
    user = user_store.by_id(server.database, user_id)
    visits_by_tile = sa.select(visits.c.tile, sa.func.count()).filter_by(member=user.member).group_by("tile")
    tile, count = fetch_columns(connection, visits_by_tile)
    picture = None
    if len(tile):
        picture = _picture(server.instance_of(PlaceCache).current().tree, _view_of(tile, count), tile, count)
    suggested: list[suggestions.Suggestion] = []
    if user.discoverable:
        suggested, _ = suggestions.read(server.database, user.member)
        suggested = suggested[:_SUGGESTIONS_SHOWN]
    return {
        "user": user,
        "communities": communities.memberships_of(connection, user.member),
        "total": int(count.sum()),
        "picture": picture,
        "visits": visit_store.page(server, user.member, PageRequest(_VISITS_SHOWN, None))["items"],
        "ties": suggested,
        "network": _network_around(connection, user, suggested),
    }


def _network_around(
    connection: sa.Connection, user: user_store.User, suggested: Sequence[suggestions.Suggestion]
) -> drawing.Network | None:
    """A person's friends and likely ties, if they have any."""
    nodes = {user.member: Node(user.id, "centre")}
    friends = (
        sa.select(users.c.member, users.c.id)
        .join_from(friendships, users, friendships.c.friend == users.c.member)
        .where(friendships.c.member == user.member)
        .limit(_FRIENDS_SHOWN)
    )
    for friend in connection.execute(friends):
        nodes[friend.member] = Node(friend.id, "friend", "friend")

    scores = {tie.user_id: tie.score for tie in suggested}
    members = user_store.members_by_id(connection, scores)
    likely_ties = []
    for other_id, score in scores.items():
        if other_id in members:
            nodes[members[other_id]] = Node(other_id, "likely", f"likely tie, {score:.0%}")
            likely_ties.append((user.member, members[other_id], "likely"))
    if len(nodes) == 1:
        return None
    return drawing.network(nodes, _friendships(connection, nodes) + likely_ties)


def _friendships(connection: sa.Connection, members: Collection[int]) -> list[tuple[int, int, str]]:
    return [(a, b, "friend") for a, b in friendships_among(connection, members) if a < b]


def event_list(server: App, connection: sa.Connection) -> Context:
    return {"events": event_views.event_page(connection, None, PageRequest(_ROWS, None), server.clock()).items}


def event(server: App, connection: sa.Connection, event_id: str, wave: int | None) -> Context:
    """The event as it stood after this wave, by default its latest."""
    event_row = event_store.get(connection, event_id)
    view = event_views.event(connection, None, event_row.number, server.clock())
    wave = min(wave or event_row.waves, event_row.waves)
    invited = connection.execute(event_store.INVITATIONS.where(invitations.c.event == event_row.number)).all()

    nodes = {event_row.organizer: Node(view.organizer_id, "centre", "organizer")}
    answered_then_likeliest = sorted(invited, key=lambda row: (row.status == "pending", -row.fit, row.member))
    for invitation in answered_then_likeliest[:_INVITEES_SHOWN]:
        nodes[invitation.member] = _invitee_node(invitation, wave)
    invited_later = {row.member for row in invited if row.wave > wave}
    network = None
    if len(invited) > len(invited_later):
        edges = _friendships(connection, nodes) + _likely_ties(connection, nodes)
        network = drawing.network(nodes, edges, hidden=invited_later)
    return {
        "event": view,
        "wave": wave,
        "by_wave": _counts_by_wave(invited, event_row.waves),
        "left_out": len([row for row in invited if row.wave <= wave and row.member not in nodes]),
        "network": network,
    }


def _invitee_node(invitation: Row, wave_shown: int) -> Node:
    classes = []
    if invitation.reason == "newcomer":
        classes.append("newcomer")
    classes.append("coming" if invitation.status == "accepted" else "quiet")
    if invitation.wave == wave_shown:
        classes.append("latest")
    note = f"wave {invitation.wave}, {invitation.reason}, {invitation.status}"
    return Node(invitation.user_id, " ".join(classes), note)


def _likely_ties(connection: sa.Connection, members: Collection[int]) -> list[tuple[int, int, str]]:
    """The ties among these members that count in choosing invitees."""
    generation = ties.current(connection)
    if not generation or generation.method != "default":
        return []
    pairs = ties.without_former_friends(connection, ties.lists(connection, generation.id, members).pairs)
    is_among_them = np.isin(pairs.other, list(members))
    pairs = pairs.where(is_among_them & (pairs.score >= LIKELY_TIE) & (pairs.person < pairs.other))
    return [(a, b, "likely") for a, b in zip(pairs.person.tolist(), pairs.other.tolist(), strict=True)]


def _counts_by_wave(invited: Sequence[Row], waves: int) -> list[Counter[str]]:
    """For each wave, how many were `invited`, and how many of them have each status and each reason."""
    return [
        Counter(label for row in invited if row.wave == wave for label in ("invited", row.status, row.reason))
        for wave in range(1, waves + 1)
    ]


def statistics(server: App, _: sa.Connection, community: str, parameters: QueryParams) -> Context:
    """The very answers that the public routes give."""
    schema = server.instance_of(Schemas).current
    reader = SnapshotReader(schema, server.instance_of(SnapshotCache).latest(), community.strip() or None, region=None)
    fields = {name: field for name, field in schema.fields.items() if name != AREA}
    typed = {name: parameters.get(name, "").strip() for name in fields}
    asked = {name: text for name, text in typed.items() if text}
    count = None
    fault = None
    try:
        count = reader.count(QueryParams(asked))
    except SchemaError as error:
        fault = str(error)
    charts = {}
    for name in fields:
        bins = reader.histogram(name).bins
        charts[name] = [Bar(figure.value, figure.estimate or 0, figure.low, figure.high) for figure in bins]
    public_parameters = dict(asked)
    if community:
        public_parameters["community"] = community
    return {
        "community": community,
        "fields": fields,
        "asked": asked,
        "count": count,
        "fault": fault,
        "charts": charts,
        "query": urlencode(public_parameters),
    }
