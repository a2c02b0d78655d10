"""The probability that each member would be shown an event and accept it, as far as the server can tell."""

import numpy as np

from app.profiles.inversion import chance_of_holding
from app.profiles.reports import Reports, translation
from app.stats.estimation import Population, TooFew
from hereabouts_core import areas, matching, tiles
from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.profiles import AREA, CELLS, ProfileField, Values

USUAL_RESPONSE_RATE = 0.8

_REPORTS_WORTH_A_GUESS = 200
_TRAVEL_SHARES = (0.2, 0.4, 0.3, 0.1)
_HOME_IS_USUAL_TILE = 0.7
_FARTHEST_KM = areas.TRAVEL_KM[-1] + 60


def chance_of_fitting(population: Population, requirements: Values) -> Floats:
    """Someone with no report has the population's chance."""
    schema, reports = population.tables.schema, population.tables.reports
    chance = np.ones(reports.size)
    for name in requirements.keys() & schema.fields.keys():
        field = schema.fields[name]
        # The same test that a device applies to its owner, put to each value that the owner might hold.
        wanted = np.array([matching.fits({name: requirements[name]}, {name: [value]}) for value in field.values])
        chance *= _by_pattern(reports, name, field, _prior(population, name), 1.0 * wanted)[reports.column(name)]
    return chance


def _prior(population: Population, name: str) -> Floats:
    """Each value's share, drawn towards an even spread while there are few reports."""
    field, reported = population.tables.schema.fields[name], np.count_nonzero(population.tables.reports.column(name))
    even, trust = (1 + field.most) / 2 / len(field.values), reported / (reported + _REPORTS_WORTH_A_GUESS)
    try:
        return np.clip(trust * population.shares(name) + (1 - trust) * even, 0.001, 0.999)
    except TooFew:
        return np.full(len(field.values), min(even, 0.999))


def _by_pattern(reports: Reports, name: str, field: ProfileField, prior: Floats, wanted: Floats) -> Floats:
    unknown = 1 - np.prod(1 - prior * wanted) if field.most > 1 else prior @ wanted / prior.sum()
    by_pattern = np.full(reports.pattern_count(name), unknown)
    for group in reports.groups(name):
        matrix = translation(group.field, field)
        if not np.isnan(matrix[:, wanted > 0]).any():
            matrix = np.nan_to_num(matrix)
            old_prior = np.maximum(matrix @ (prior / np.maximum(matrix.sum(axis=0), 1)), 0.001)
            by_pattern[group.patterns] = chance_of_holding(group.channel, group.reported, old_prior, matrix @ wanted)
    return by_pattern


def chance_of_reaching(population: Population, usual_tile: Ints, venue: areas.Position) -> Floats:
    """From the reported area and, for those who share visits, the tile that they are most often in."""
    reports, fields = population.tables.reports, population.tables.schema.fields
    by_report, by_visits = np.where(reports.region > 0, 0.0, np.nan), np.where(usual_tile > 0, 0.0, np.nan)
    for tile in _near(reports.region, venue) if AREA in fields else ():
        by_cell = np.array([_reach(areas.region_name(tile), cell, venue) for cell in CELLS])
        by_pattern = _by_pattern(reports, AREA, fields[AREA], np.ones(len(CELLS)), by_cell)
        here = reports.region == tile
        by_report[here] = by_pattern[reports.column(AREA)[here]]
    near = _near(usual_tile, venue)
    by_tile = np.array([_reach(*areas.home_area(*each), venue) for each in zip(*tiles.centre(near), strict=True)])
    here = np.isin(usual_tile, near)
    by_visits[here] = by_tile[np.searchsorted(near, usual_tile[here])]
    both = _HOME_IS_USUAL_TILE * by_visits + (1 - _HOME_IS_USUAL_TILE) * by_report
    chance = np.where(np.isnan(both), np.fmax(by_report, by_visits), both)
    known = chance[~np.isnan(chance)]
    return np.nan_to_num(chance, nan=(known.sum() + 1) / (len(known) + 1))


def _near(tile: Ints, venue: areas.Position) -> Ints:
    distinct = np.unique(tile[tile > 0])
    lat, lon = tiles.centre(distinct)
    east = ((lon - venue[1] + 180) % 360 - 180) * np.cos(np.radians(lat))
    return distinct[111 * np.hypot(lat - venue[0], east) < _FARTHEST_KM]


def _reach(region: str, cell: str, venue: areas.Position) -> float:
    km = areas.km_from_cell(region, cell, venue)
    return sum(share for band, share in zip(areas.TRAVEL_KM, _TRAVEL_SHARES, strict=True) if km <= band)


def response_rates(shown: Floats, accepted: Ints) -> Floats:
    """Each member's acceptances over the invitations they are expected to have seen, drawn towards everyone's."""
    overall = (accepted.sum() + 30 * USUAL_RESPONSE_RATE) / (shown.sum() + 30)
    return np.asarray(np.clip((accepted + 3 * overall) / (shown + 3), 0.02, 1))
