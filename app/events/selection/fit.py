"""The probability that each member would be shown an event, as far as their report and visits tell."""

import numpy as np

from app.profiles.inversion import chance_of_holding
from app.profiles.reports import WITHHELD, Reports, translation
from app.stats.estimation import Population, TooFew
from hereabouts_core import areas, matching, tiles
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.profiles import AREA, CELLS, ProfileField, Values

# These constants are assumptions about people, not measurements, unless their line says otherwise.
_EXPECTED_SPREAD_WEIGHT = 200
"""In a field's prior, the spread that is expected without reports counts as this many reports."""
_LEAST_PRIOR = 0.001
_GREATEST_PRIOR = 0.999
"""A prior of 0 or 1 could not be moved by any report."""

_TRAVEL_SHARES = (0.2, 0.4, 0.3, 0.1)
"""The share of people whose travel range is each of `areas.TRAVEL_KM`."""
_HOME_IS_USUAL_TILE = 0.7
"""The weight of the most visited tile as someone's home, against their reported area."""
_REGION_RADIUS_KM = 60
"""Just over half the diagonal of a zoom-9 tile at the equator, where it is largest."""
_FARTHEST_KM = areas.TRAVEL_KM[-1] + _REGION_RADIUS_KM
_KM_PER_DEGREE = 111
"""Of latitude."""


def chance_of_fitting(population: Population, requirements: Values, everyone: Population | None = None) -> Floats:
    """Each member's chance of meeting all the requirements. Someone with no report has the population's chance.

    `everyone` is given if the population is one community of several.
    """
    schema = population.stand_ins.schema
    reports = population.stand_ins.reports
    chance = np.ones(reports.size)
    for name in requirements.keys() & schema.fields.keys():
        field = schema.fields[name]
        wanted = allowed_values(name, field, requirements).astype(float)
        by_pattern = _chance_by_pattern(reports, name, field, _prior(name, population, everyone), wanted)
        chance *= by_pattern[reports.column(name)]
    return chance


def allowed_values(name: str, field: ProfileField, requirements: Values) -> Bools:
    """The same test that a device applies to its owner, put to each value that the owner might hold."""
    return np.array([matching.fits({name: requirements[name]}, {name: [value]}) for value in field.values])


def chance_of_each_value(population: Population, name: str, members: Ints, everyone: Population | None) -> Floats:
    """These members by the field's values."""
    field = population.stand_ins.schema.fields[name]
    reports = population.stand_ins.reports
    prior = _prior(name, population, everyone)
    by_value = [_chance_by_pattern(reports, name, field, prior, wanted) for wanted in np.eye(len(field.values))]
    return np.transpose(by_value)[reports.column(name)[members]]


def _prior(name: str, population: Population, everyone: Population | None = None) -> Floats:
    """Each value's share. While there are few reports it is drawn towards everyone's, or else an even spread."""
    field = population.stand_ins.schema.fields[name]
    if everyone is None:
        values_held = (1 + field.most) / 2
        expected = np.full(len(field.values), min(values_held / len(field.values), _GREATEST_PRIOR))
    else:
        expected = _prior(name, everyone)
    try:
        shares = population.shares(name)
    except TooFew:
        return expected
    report_count = population.people[population.stand_ins.reports.column(name) != WITHHELD].sum()
    trust = report_count / (report_count + _EXPECTED_SPREAD_WEIGHT)
    return np.asarray(np.clip(trust * shares + (1 - trust) * expected, _LEAST_PRIOR, _GREATEST_PRIOR))


def _chance_by_pattern(reports: Reports, name: str, field: ProfileField, prior: Floats, wanted: Floats) -> Floats:
    """The chance that the sender of each of a field's patterns fits. `wanted` is that chance for each true value."""
    by_pattern = np.full(reports.pattern_count(name), _chance_without_a_report(field, prior, wanted))
    for group in reports.groups(name):
        old_to_new = translation(group.field, field)
        if np.isnan(old_to_new[:, wanted > 0]).any():
            continue  # drawn under a schema that cannot tell about a wanted value
        old_to_new = np.nan_to_num(old_to_new)
        # A present value's share is divided evenly among the old values that make it up.
        old_values_in_each = np.maximum(old_to_new.sum(axis=0), 1)
        old_prior = np.maximum(old_to_new @ (prior / old_values_in_each), _LEAST_PRIOR)
        by_pattern[group.patterns] = chance_of_holding(group.channel, group.reported, old_prior, old_to_new @ wanted)
    return by_pattern


def _chance_without_a_report(field: ProfileField, prior: Floats, wanted: Floats) -> float:
    if field.most > 1:
        return float(1 - np.prod(1 - prior * wanted))
    return float(prior @ wanted / prior.sum())


def chance_of_reaching(population: Population, usual_tile: Ints, reach: areas.Reach) -> Floats:
    """From the reported area and, for those who share visits, the tile that they are most often in."""
    by_report = _reach_by_report(population, reach)
    by_visits = _reach_by_visits(usual_tile, reach)
    by_both = _HOME_IS_USUAL_TILE * by_visits + (1 - _HOME_IS_USUAL_TILE) * by_report
    by_either = np.fmax(by_report, by_visits)
    chance = np.where(np.isnan(by_both), by_either, by_both)
    # Those with neither get the population's mean, with one sure member added so that it is never 0 or undefined.
    known = chance[~np.isnan(chance) & (population.people > 0)]
    return np.nan_to_num(chance, nan=(known.sum() + 1) / (len(known) + 1))


def _reach_by_report(population: Population, reach: areas.Reach) -> Floats:
    """NaN for those who have reported no region."""
    reports = population.stand_ins.reports
    fields = population.stand_ins.schema.fields
    chance = np.where(reports.region > 0, 0.0, np.nan)
    if AREA not in fields:
        return chance
    even_prior = np.ones(len(CELLS))
    for region, by_cell in share_near_enough_by_cell(reports.region, reach).items():
        by_pattern = _chance_by_pattern(reports, AREA, fields[AREA], even_prior, by_cell)
        lives_here = reports.region == region
        chance[lives_here] = by_pattern[reports.column(AREA)[lives_here]]
    return chance


def share_near_enough_by_cell(regions: Ints, reach: areas.Reach) -> dict[int, Floats]:
    """For those of the regions from which anyone might travel to the venue."""
    return {
        region: np.array([_share_near_enough(areas.region_name(region), cell, reach) for cell in CELLS], dtype=float)
        for region in _tiles_near(regions, reach.venue).tolist()
    }


def _reach_by_visits(usual_tile: Ints, reach: areas.Reach) -> Floats:
    """NaN for those who have no usual tile."""
    near = _tiles_near(usual_tile, reach.venue)
    lats, lons = tiles.centre(near)
    homes = [areas.home_area(lat, lon) for lat, lon in zip(lats, lons, strict=True)]
    by_tile = np.array([_share_near_enough(region, cell, reach) for region, cell in homes])
    chance = np.where(usual_tile > 0, 0.0, np.nan)
    is_near = np.isin(usual_tile, near)
    chance[is_near] = by_tile[np.searchsorted(near, usual_tile[is_near])]
    return chance


def _tiles_near(tile: Ints, venue: areas.Position) -> Ints:
    """The distinct tiles, in order, from which anyone might travel to the venue."""
    venue_lat, venue_lon = venue
    distinct = np.unique(tile[tile > 0])
    lat, lon = tiles.centre(distinct)
    degrees_east = (lon - venue_lon + 180) % 360 - 180
    km = _KM_PER_DEGREE * np.hypot(lat - venue_lat, degrees_east * np.cos(np.radians(lat)))
    return distinct[km < _FARTHEST_KM]


def _share_near_enough(region: str, cell: str, reach: areas.Reach) -> float:
    """Of the people in this cell, by the test that their devices apply."""
    shares = zip(areas.TRAVEL_KM, _TRAVEL_SHARES, strict=True)
    return sum(share for travel_km, share in shares if areas.is_near_enough(region, cell, travel_km, reach))
