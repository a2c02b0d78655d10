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


def draw(cast: Cast, person: Person, day: Sequence[tuple[Moment, Visit | None]]) -> str:
    lat, lon = np.array([(moment.lat, moment.lon) for moment, _ in day]).T
    room = 0.012 * np.array([1, -1])
    view = Viewport.around(np.append(lat, lat.mean() + room), np.append(lon, lon.mean() + room), _SIDE, _SIDE)
    view = Viewport(view.lat, view.lon, view.zoom - 0.45, _SIDE, _SIDE)
    stops, cloaks = defaultdict(list), {}
    for number, (moment, visit) in enumerate(day, 1):
        stops[tuple(float(each.round()) for each in view.pixels(moment.lat, moment.lon))].append(number)
        if visit:
            (x, y), (right, _) = view.pixels(visit.north, visit.west), view.pixels(visit.north, visit.east)
            cloaks[x.item(), y.item()] = {"x": x.round(1), "y": y.round(1), "side": (right - x).round(1)}
    times, track_lat, track_lon = person.track or (np.zeros(0), np.zeros(0), np.zeros(0))
    during = (times >= day[0][0].arrived) & (times <= day[-1][0].left)
    fixes = np.stack(view.pixels(track_lat[during], track_lon[during]), axis=1).round(1).tolist()
    rows = [(cast.describe(moment), cast.describe_cloak(visit)) for moment, visit in day]
    template = jinja2.Template(
        files("hereabouts_tools.demo").joinpath("day.svg.jinja").read_text(), autoescape=True, trim_blocks=True
    )
    return str(template.render(view=view, stops=stops, cloaks=cloaks.values(), fixes=fixes, rows=rows, k=person.k))
