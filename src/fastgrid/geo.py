"""Places: who lives within reach of them, and where new ones should go.

Every count is taken over the people's own cells or points, from the coordinates that are returned.
"""

from typing import Any

from fastgrid._arguments.scalars import as_count, as_real
from fastgrid._convolve.stencil import DECAYS
from fastgrid._geo import answers
from fastgrid._geo.plan import Plan
from fastgrid._geo.study import Options, Study

__all__ = ["Plan", "cover", "sites", "within"]


def within(people: Any, radius: str | float, at: Any, **options: Any) -> Plan:
    """Count how many live within a radius of each place.

    Parameters
    ----------
    people : path, DataArray or GeoDataFrame
        A raster, or points. A plain array is a raster with no georeferencing.
    radius : str or float
        On the ground, as "5km", "800m" or "3mi". A bare number is in cells on a raster, and in the
        unit of x and y for points.
    at : path or GeoDataFrame
        The places. An outline stands for a point inside it.
    **options
        Any of those below.

    Returns
    -------
    Plan
        A record for each place, in their order, with "x", "y", "within" and "place".

    Other Parameters
    ----------------
    area : path or GeoDataFrame, optional
        Polygons. Only the people inside them count.
    only : str, optional
        "COLUMN=VALUE", which picks features of the area.
    weight : str or 1, optional
        The column that weighs the points, or 1 to count each once. By default it is the one column
        of numbers with a name such as "population".
    columns : str or pair of str, optional
        "X,Y", the columns that hold the coordinates in a table.
    cell : str or float, optional
        The side of the nominal grid for points, which gives "row" and "col", and a decay its unit.
        The default is a twentieth of the radius.
    crs : str or CRS, optional
        The coordinate system of people that have none, such as "EPSG:4326".
    band : int, optional
        Which of a raster's bands, counted from 1. It is needed if there are several.
    nodata : float, optional
        A stored value that marks missing people, besides the file's own.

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
    return Plan(answers.within(study, at))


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
    """Find the sites where a disk collects the most.

    Parameters
    ----------
    people, radius, **options
        As for `within`.
    count : int
        The most sites to find.
    spacing : str or float, optional
        The least distance between sites. The default is twice the radius.
    decay : {"inverse", "uniform", "linear", "gaussian"}
        How a weight falls with distance, as for `fastgrid.best_sites`.
    allowed : path, DataArray or GeoDataFrame, optional
        Where a site may stand: a mask, or points, lines and polygons. By default that is anywhere
        in the area among points, and on any of its cells with data on a raster.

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
    count = as_count(count, "count", 1)
    study = Study(people, radius, Options(**options))
    if spacing is None:
        apart = study.radius._replace(size=2 * study.radius.size)
    else:
        apart = study.length(spacing, "spacing")
    return Plan(answers.sites(study, count, apart, decay, allowed))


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
        In place of a count, the share of the people to cover, above 0 and at most 1. The plan has
        the fewest new sites that are found to reach it, with the existing ones.
    existing : path or GeoDataFrame, optional
        The sites that are there already.

    Returns
    -------
    Plan
        A record for each new site, whose "value" is what it adds to those before it. The plan's
        `total`, `before` and `covered` count all the people, and those covered without and with
        the new sites.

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
    return Plan(answers.cover(study, count, share, existing, allowed))
