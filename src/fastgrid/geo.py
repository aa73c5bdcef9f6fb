"""Places: who lives within reach of them, and where new ones should go.

Every count is taken over the people's own cells or points, from the coordinates that are returned.
"""

import math
from typing import Any

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._arguments.scalars import as_count, as_real
from fastgrid._convolve.stencil import DECAYS
from fastgrid._geo import sources
from fastgrid._geo.choose import Siting
from fastgrid._geo.people import Points
from fastgrid._geo.plan import Plan, records_of
from fastgrid._geo.regions import Region
from fastgrid._geo.ruler import Length
from fastgrid._geo.study import Options, Study
from fastgrid._sites.cover.solve import fewest

__all__ = ["Plan", "cover", "sites", "within"]


def within(people: Any, radius: str | float, at: Any, **options: Any) -> Plan:
    """How many live within a radius of each place?

    Parameters
    ----------
    people : path, DataArray or GeoDataFrame
        A raster, or points.
    radius : str or float
        On the ground, as "5km", "800m" or "3mi". A bare number is in cells on a raster, and in the
        unit of x and y for points.
    at : path or GeoDataFrame
        The places. An outline stands for a point inside it.
    **options
        As the command's: `area` and `only`; `weight`, `columns` and `cell` for points; `band` and
        `nodata` for a raster; and `crs`.

    Returns
    -------
    Plan
        A record for each place, in their order, with "x", "y", "within" and "place".

    Raises
    ------
    ValueError
        If an input cannot be read, a value is negative, or no place is within reach of the data.

    Examples
    --------
    >>> from geopandas import GeoDataFrame, points_from_xy
    >>> towns = GeoDataFrame({"people": [900, 700]}, geometry=points_from_xy([0, 8], [0, 0]))
    >>> within(towns, 5, GeoDataFrame({"name": ["A"]}, geometry=points_from_xy([1], [2]))).sites
    [{'x': 1.0, 'y': 2.0, 'within': 900.0, 'place': {'name': 'A'}}]
    """
    study = Study(people, radius, Options(**options))
    frame, xy = study.places(at, "at")
    study.sources.check_columns()
    with sources.about(people, "people"):
        plan = Plan(study, counted := study.in_area(), xy)
        counts = {"within": counted.within(xy, signed=False)}
    plan.sites = records_of(study, xy, counts, sources.columns_of(frame))
    return plan


def sites(
    people: Any,
    radius: str | float,
    count: int = 1,
    *,
    spacing: str | float | None = None,
    decay: str = "inverse",
    allowed: Any = None,
    **options: Any,
) -> Plan:
    """Where does a disk collect the most?

    Parameters
    ----------
    people, radius, **options
        As for `within`.
    count, decay
        As for `fastgrid.best_sites`, with a decay by its name.
    spacing : str or float, optional
        The least distance between sites. The default is twice the radius.
    allowed : path, DataArray or GeoDataFrame, optional
        Where a site may stand: a mask, or points, lines and polygons.

    Returns
    -------
    Plan
        A record for each site, best first, with its "value" and the plain total "within".

    Raises
    ------
    ValueError
        If an input cannot be read, or no site can stand within reach of the data.

    Examples
    --------
    >>> sites([[1, 9, 8, 0]], 1.2).sites
    [{'row': 0, 'col': 1, 'value': 13.5, 'within': 18.0}]
    """
    if decay not in DECAYS:
        raise ValueError(f"decay must be one of {', '.join(DECAYS)}, not {decay!r}")
    count, study = as_count(count, "count", 1), Study(people, radius, Options(**options))
    twice = Length(2 * study.radius.size, study.radius.in_metres)
    apart = twice if spacing is None else study.length(spacing, "spacing")
    with sources.about(people, "people"):
        siting, region = _siting(study, allowed)
        places, values = siting.best(count, apart, decay)
        _check_reach(study, region, places)
        counts = {"value": values, "within": siting.people.within(places[:2])}
    if len(values) < count:
        study.notes.append(f"found {len(values)} of {count} sites; no more fit")
    plan = Plan(study, siting.people, places[:2], region, decay=decay)
    plan.sites = records_of(study, places[:2], counts, _stood_on(region, places))
    return plan


def cover(
    people: Any,
    radius: str | float,
    count: int | None = None,
    *,
    share: float | None = None,
    existing: Any = None,
    allowed: Any = None,
    **options: Any,
) -> Plan:
    """Place sites so that as many as possible live within a radius of one.

    Parameters
    ----------
    people, radius, allowed, **options
        As for `sites`.
    count : int, optional
        The most sites to add. With no `share` either, it is 1.
    share : float, optional
        Above 0 and up to 1: add the fewest sites that are found to cover so much.
    existing : path or GeoDataFrame, optional
        The sites that are there already.

    Returns
    -------
    Plan
        A record for each new site, whose "value" is what it adds to those before it.

    Raises
    ------
    ValueError
        If the share is out of reach or a value is negative, and as for `sites`.

    Examples
    --------
    >>> plan = cover([[1, 5, 1, 0, 2, 2, 9]], 1.5, share=0.9)
    >>> [site["col"] for site in plan.sites], plan.covered, plan.total
    ([5, 1], 20.0, 20.0)
    """
    if share is not None and count is not None:
        raise ValueError("give count or share, not both")
    if share is not None and not 0 < as_real(share, "share") <= 1:
        raise ValueError(f"share must be above 0 and at most 1, as 0.9 for 90%, not {share}")
    count = as_count(1 if count is None else count, "count")
    study = Study(people, radius, Options(**options))
    there = np.empty((2, 0)) if existing is None else study.places(existing, "existing")[1]
    there = there[:, np.isfinite(there[0])]
    with sources.about(people, "people"):
        siting, region = _siting(study, allowed)
        total, place = siting.people.total(), siting.coverer(there)

        def recount(places: Floats) -> Any:
            return np.split(siting.people.added(np.c_[there, places[:2]]), [there.shape[1]])

        if share is None:
            places = place(count)
        else:
            wanted = share * total * (1 - 1e-12) - siting.people.added(there).sum()
            places = fewest(place, lambda places: recount(places)[1], wanted)
        earlier, gains = recount(places)
        if region and not len(gains):
            _check_reach(
                study, region, np.c_[siting.listed, siting.best(1, study.radius, "uniform")[0]]
            )

    before, covered = (_up_to(total, parts) for parts in (earlier, [*earlier, *gains]))
    if share is not None and gains.sum() < wanted:
        raise ValueError(
            f"a share of {100 * share:.10g}% is out of reach; the most found is "
            f"{math.floor(1e4 * covered / total) / 100:.2f}%, with {len(gains):,} new sites"
        )
    if share is None and len(gains) < count:
        study.notes.append(f"placed {len(gains)} of {count} sites; more would add nothing")
    plan = Plan(study, siting.people, places[:2], region, existing=there)
    plan.sites = records_of(study, places[:2], {"value": gains}, _stood_on(region, places))
    plan.total, plan.before, plan.covered = total, before, covered
    return plan


def _siting(study: Study, allowed: Any) -> tuple[Siting, Region | None]:
    region = None if allowed is None else study.allowed(allowed)
    study.sources.check_columns()
    if region:
        return Siting(study.in_area(beyond=region.has_area), region), region
    people = study.in_area()
    # Outside its area a raster has no data, so no site stands there.
    return Siting(people, study.area if isinstance(people, Points) else None), None


def _check_reach(study: Study, region: Region | None, places: Floats) -> None:
    is_near = study.everyone.has_data_near(places[:2]) | (not study.radius.inside)
    if not is_near.any():
        raise ValueError(
            f"no {region.noun} is allowed within reach of the data"
            if region
            else "no cell has data"
        )


def _stood_on(region: Region | None, places: Floats) -> list[Any]:
    if region is None or region.frame is None:
        return [None] * places.shape[1]
    return sources.columns_of(region.frame.iloc[places[2].astype(int)])


def _up_to(total: float, parts: Any) -> float:
    """A sum that differs from the total only by round-off is the total."""
    found = math.fsum(parts)
    return total if found > total * (1 - 1e-13) else found
