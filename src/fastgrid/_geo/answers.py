"""Answer the three questions. Whatever a search finds is counted again over the people."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._arguments.lengths import Length
from fastgrid._geo.choose import Coverer, Siting
from fastgrid._geo.people import People, Points
from fastgrid._geo.regions import Places, Region, Shapes
from fastgrid._geo.study import Study
from fastgrid._sites.cover.solve import fewest

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


class Coverage(NamedTuple):
    existing: Floats  # x and y of the sites that were there
    total: float
    before: float
    covered: float


class Answer(NamedTuple):
    """Sites or places, and all that their records and their map are made from."""

    study: Study
    people: People  # those who were counted
    xy: Floats
    stood_on: "GeoDataFrame | None"  # the user's feature under each site
    values: Floats | None = None
    within: Floats | None = None
    allowed: Region | None = None
    decay: str | None = None
    coverage: Coverage | None = None


def within(study: Study, at: object) -> Answer:
    features, xy = study.read_places(at, "at")
    study.sources.check_columns_were_used()
    with study.about_people():
        people = study.in_area()
        counts = people.within(xy, refuse_negative=True)
    return Answer(study, people, xy, features.frame, within=counts)


def sites(study: Study, count: int, spacing: Length, decay: str, allowed: object) -> Answer:
    region = _read_region(study, allowed)
    with study.about_people():
        siting = _siting(study, region)
        places, values = siting.best(count, spacing, decay)
        _check_reach(study, region, places)
        counts = siting.people.within(places.xy)
    if places.size < count:
        study.notes.append(f"found {places.size} of {count} sites; no more fit")
    stood_on = _stood_on(region, places)
    return Answer(study, siting.people, places.xy, stood_on, values, counts, region, decay)


def cover(
    study: Study, count: int, share: float | None, existing: object, allowed: object
) -> Answer:
    """Add up to `count` sites, or if a share is given, the fewest that cover so much."""
    existing_xy = np.empty((2, 0))
    if existing is not None:
        _, existing_xy = study.read_places(existing, "existing")
        existing_xy = existing_xy[:, np.isfinite(existing_xy[0])]
    region = _read_region(study, allowed)
    with study.about_people():
        siting = _siting(study, region)
        people = siting.people
        total = people.total()
        coverer = siting.coverer(existing_xy)
        if share is None:
            places = coverer(count)
        else:
            # Round-off must not put a share of 1 out of reach.
            wanted = share * total * (1 - 1e-12) - people.added(existing_xy).sum()
            places = _fewest_adding(wanted, coverer, people, existing_xy)
        existing_gains, gains = _gains(people, existing_xy, places.xy)
        if region and not places.size:  # Either nobody is left to cover, or nothing is in reach.
            best, _ = siting.best(1, study.radius, "uniform")
            _check_reach(study, region, siting.listed.followed_by(best))

    before = _sum_up_to(total, existing_gains)
    covered = _sum_up_to(total, np.concatenate([existing_gains, gains]))
    if share is not None and gains.sum() < wanted:
        percent_found = math.floor(1e4 * covered / total) / 100  # never rounded up to the share
        raise ValueError(
            f"a share of {100 * share:.10g}% is out of reach; the most found is "
            f"{percent_found:.2f}%, with {places.size:,} new sites"
        )
    if share is None and places.size < count:
        study.notes.append(f"placed {places.size} of {count} sites; more would add nothing")
    coverage = Coverage(existing_xy, total, before, covered)
    stood_on = _stood_on(region, places)
    return Answer(study, people, places.xy, stood_on, gains, allowed=region, coverage=coverage)


def _read_region(study: Study, allowed: object) -> Region | None:
    """Read where sites are allowed. It is the last input, so --columns can then be checked."""
    region = None if allowed is None else study.read_allowed(allowed)
    study.sources.check_columns_were_used()
    return region


def _siting(study: Study, region: Region | None) -> Siting:
    """Sites stand in the region, or with none, in the study area."""
    if region:
        return Siting(study.in_area(with_margin=region.has_area), region)
    people = study.in_area()
    # A raster has no data outside the area, which already keeps sites from standing there.
    return Siting(people, study.area if isinstance(people, Points) else None)


def _check_reach(study: Study, region: Region | None, places: Places) -> None:
    """Refuse places of which none has data in reach. With a radius of 0, any place will do."""
    if study.everyone.has_data_near(places.xy).any():
        return
    if places.size and not study.radius.inside:
        return
    if region is None:
        raise ValueError("no cell has data")
    noun = "place" if isinstance(region, Shapes) else "cell"
    raise ValueError(f"no {noun} is allowed within reach of the data")


def _stood_on(region: Region | None, places: Places) -> "GeoDataFrame | None":
    return region.frame.iloc[places.features] if isinstance(region, Shapes) else None


def _gains(people: People, existing: Floats, new: Floats) -> tuple[Floats, Floats]:
    """What each existing site, and then each new one, adds to those before it."""
    gains = people.added(np.hstack([existing, new]))
    return gains[: existing.shape[1]], gains[existing.shape[1] :]


def _fewest_adding(wanted: float, coverer: Coverer, people: People, existing: Floats) -> Places:
    """`fewest` takes sites as the columns of one array, so their features ride as a third row."""

    def place(count: int) -> Floats:
        return np.vstack(coverer(count))

    def gains_of(columns: Floats) -> Floats:
        return _gains(people, existing, columns[:2])[1]

    columns = fewest(place, gains_of, wanted)
    return Places(columns[:2], columns[2].astype(np.intp))


def _sum_up_to(total: float, parts: Floats) -> float:
    """A sum that differs from the total only by round-off is the total."""
    found = math.fsum(parts)
    return total if found > total * (1 - 1e-13) else found
