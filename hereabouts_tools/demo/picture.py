"""One picture: a person's true day beside what the app server holds."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files

import jinja2
import numpy as np

from app.console.drawing import Viewport
from client_sdk import Visit
from hereabouts_tools.demo.cast import Cast, Moment, Person

_SIDE = 420
_WIDEST_FRAMED = 0.1  # degrees; framing a wider cloak would shrink the day to a dot

Day = Sequence[tuple[Moment, Visit | None]]


def _frame(day: Day) -> Viewport:
    points = [(moment.lat + room, moment.lon + room) for moment, _ in day for room in (-0.003, 0.003)]
    for _, visit in day:
        if visit and visit.east - visit.west < _WIDEST_FRAMED:
            points += [(visit.south, visit.west), (visit.north, visit.east)]
    lat, lon = np.array(points).T
    return Viewport.around(lat, lon, _SIDE, _SIDE)


def draw(cast: Cast, person: Person, day: Day) -> str:
    view, stops, cloaks = _frame(day), defaultdict(list), defaultdict(list)
    for number, (moment, visit) in enumerate(day, 1):
        stops[tuple(float(each.round()) for each in view.pixels(moment.lat, moment.lon))].append(number)
        if visit:
            (x, y), (right, _) = view.pixels(visit.north, visit.west), view.pixels(visit.north, visit.east)
            cloaks[tuple(float(each.round(1)) for each in (x, y, right - x))].append(number)
    times, track_lat, track_lon = person.track or (np.zeros(0), np.zeros(0), np.zeros(0))
    during = (times >= day[0][0].arrived) & (times <= day[-1][0].left)
    fixes = np.stack(view.pixels(track_lat[during], track_lon[during]), axis=1).round(1).tolist()
    rows = [(cast.describe(moment), cast.describe_cloak(visit)) for moment, visit in day]
    template = jinja2.Template(
        files("hereabouts_tools.demo").joinpath("day.svg.jinja").read_text(), autoescape=True, trim_blocks=True
    )
    return str(template.render(view=view, stops=stops, cloaks=cloaks, fixes=fixes, rows=rows, k=person.k))
