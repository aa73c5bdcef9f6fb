"""Put a raster, points or polygons on another grid."""

import math
from typing import Any

import numpy as np

from fastgrid._io.dataset import CELLS, LONLAT, Array, Cells, Dataset, Features, LazyCells, Window
from fastgrid._io.georeference import Floats, Georeference, as_crs, convert, narrowest_arc
from fastgrid._io.ground import DEGREE, lonlat_grid
from fastgrid._limits import MAX_COVER_CELLS

_OFF_NODE = 0.02  # of a step: how far rounding may have moved a point of a lattice
_MIN_NODES = 3
_LONGEST_EDGE = 0.05  # degrees of a polygon's side that stay straight in any projection
_WINDOW_SAMPLES = 33


def warped(
    cells: Cells, source: Georeference, target: Georeference, shape: tuple[int, ...], method: str
) -> LazyCells:
    """Resample by "sum" or "nearest", a window at a time. Cells beyond the source are missing."""
    from rasterio import Affine
    from rasterio.warp import Resampling, reproject

    # GDAL wants a system even if neither has one.
    source = source._replace(crs=source.crs or target.crs or "EPSG:3857")
    target = target._replace(crs=target.crs or source.crs)
    systems = _unbroken(source, cells.shape), _unbroken(target, shape)

    def read(window: Window) -> Array:
        out = np.full([span.stop - span.start for span in window], np.nan)
        if (part := _source_window(window, source, target, cells.shape)) is not None:
            source_corner, corner = (
                Affine.translation(w[1].start, w[0].start) for w in (part, window)
            )
            reproject(
                np.asarray(cells[part], np.float64),
                out,
                Affine(*source.transform) @ source_corner,
                src_crs=systems[0],
                src_nodata=np.nan,
                dst_transform=Affine(*target.transform) @ corner,
                dst_crs=systems[1],
                dst_nodata=np.nan,
                resampling=Resampling[method],
            )
        return out

    return LazyCells(shape, np.float64, read)


def _unbroken(georeference: Georeference, shape: tuple[int, ...]) -> Any:
    """The coordinate system, with longitudes that do not jump inside the raster."""
    edges = georeference.centres(0, [0, shape[1] - 1])[0]
    if georeference.full_turn != 360 or abs(edges).max() <= 180:
        return georeference.crs
    return as_crs(as_crs(georeference.crs).to_dict() | {"lon_wrap": edges.mean()})


def _source_window(
    window: Window, source: Georeference, target: Georeference, shape: tuple[int, ...]
) -> Window | None:
    rows, cols = np.meshgrid(*(np.linspace(s.start - 1, s.stop, _WINDOW_SAMPLES) for s in window))
    x, y = target.centres(rows.ravel(), cols.ravel())
    if target.full_turn == 360:
        y = y.clip(-90, 90)
    found = np.reshape(
        source.cells(*convert(x, y, target.crs, source.crs), shape), (2, *rows.shape)
    )
    if np.isnan(found).any():
        return slice(0, shape[0]), slice(0, shape[1])
    spans = []
    for places, side in zip(found, shape, strict=True):
        margin = 2 + max(abs(np.diff(places, axis=axis)).max() for axis in (0, 1))
        spans.append(
            slice(
                *np.clip([places.min() - margin, places.max() + margin], 0, side)
                .astype(int)
                .tolist()
            )
        )
    return (spans[0], spans[1]) if all(span.start < span.stop for span in spans) else None


def as_lattice(features: Features, weights: Array) -> Dataset | None:
    """The raster that points make, if they fill at least half the nodes of an even lattice."""
    across, down = _nodes(features.x), _nodes(-features.y)
    if across is None or down is None:
        return None
    shape = int(down[0].max()) + 1, int(across[0].max()) + 1
    if min(shape) < _MIN_NODES or 2 * len(weights) < math.prod(shape):
        return None
    nodes = (down[0] * shape[1] + across[0]).astype(np.intp)
    if 2 * len(np.unique(nodes)) < math.prod(shape):
        return None
    cells = np.bincount(nodes, np.nan_to_num(weights, posinf=np.inf), math.prod(shape))
    cells[np.bincount(nodes, weights == weights, len(cells)) == 0] = np.nan
    width, height = across[1], down[1]
    transform = width, 0, features.x.min() - width / 2, 0, -height, features.y.max() + height / 2
    return Dataset(
        [cells.reshape(shape)], georeference=Georeference(transform, system_of(features))
    )


def _nodes(values: Floats) -> tuple[Floats, float] | None:
    """The node of each value, and the step between nodes."""
    distinct = np.unique(values)
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-7 * gaps.sum()]
    if not len(gaps):
        return None
    step = float((distinct[-1] - distinct[0]) / np.rint(gaps / gaps.min()).sum())
    places = (values - distinct[0]) / step
    return (np.rint(places), step) if abs(places - np.rint(places)).max() < _OFF_NODE else None


def binned(features: Features, weights: Array, side: float, margin: float) -> Dataset:
    """Sum points into cells of a side, with a margin around them: in metres if they are in
    degrees, and otherwise in their own unit."""
    x, y = features.x, features.y
    if features.crs is LONLAT:
        west, east = narrowest_arc(x)
        south, north = y.min() - margin / DEGREE, y.max() + margin / DEGREE
        widest, narrowest = (
            max(math.cos(math.radians(min(latitude, 90))), 1e-9)
            for latitude in (max(south, -north, 0), max(north, -south))
        )
        reach = margin / DEGREE / narrowest
        bounds = west - reach, south, east + reach, north
        georeference, shape = lonlat_grid(bounds, side / DEGREE, side / DEGREE / widest)
    else:
        rows, cols = (math.ceil((np.ptp(axis) + 2 * margin) / side) for axis in (y, x))
        transform = side, 0, x.min() - margin, 0, -side, y.max() + margin
        georeference, shape = Georeference(transform, system_of(features)), (rows, cols)
    if math.prod(shape) > MAX_COVER_CELLS:
        raise ValueError(
            f"its points span {shape[0]:,} x {shape[1]:,} cells, and the limit is "
            f"{MAX_COVER_CELLS:,}; give a larger --cell"
        )
    cells = np.zeros(shape)
    places = np.rint(georeference.cells(x, y, shape)).T.clip(0, np.subtract(shape, 1))
    np.add.at(cells, tuple(places.T.astype(np.intp)), np.nan_to_num(weights, posinf=np.inf))
    return Dataset([cells], georeference=georeference)


def system_of(features: Features) -> Any:
    return None if features.crs is CELLS else features.crs


def located(features: Features, own: Dataset, grid: Dataset) -> Floats:
    """The (row, col) of points on `grid`. Their plain x and y, or cells, are those of `own`."""
    x, y, crs = features[:3]
    if crs is CELLS and own.georeference is grid.georeference:
        return np.column_stack([-y, x])
    if own.georeference is None or grid.georeference is None:
        raise ValueError(
            "gives map coordinates, but the grid has none; use the headings row and col"
        )
    if crs is CELLS:
        (x, y), crs = own.georeference.centres(-y, x), None
    if crs and not grid.georeference.crs:
        raise ValueError("has a coordinate system, but the grid has none; name it with --crs")
    x, y = convert(x, y, crs or own.georeference.crs, grid.georeference.crs)
    return np.column_stack(grid.georeference.cells(x, y, grid.shape))


def rasterized(features: Features, own: Dataset, grid: Dataset) -> LazyCells:
    """True for the cells that hold a point, or whose centres lie in a polygon."""
    points = np.floor(located(features, own, grid) + 0.5)
    turn = grid.georeference and grid.georeference.full_turn
    period = abs(turn / grid.georeference.transform[0]) if turn and grid.georeference else 0

    def outline(ring: Floats) -> Floats:
        """In columns and rows from the grid's corner, with no jump at the date line."""
        if features.crs is LONLAT:
            pieces = np.ceil(np.hypot(*np.diff(ring, axis=0).T) / _LONGEST_EDGE).clip(1)
            ends = np.r_[0, pieces.cumsum()]
            ring = np.column_stack([np.interp(np.arange(ends[-1] + 1), ends, v) for v in ring.T])
        places = located(Features(ring[:, 0], ring[:, 1], features.crs), own, grid)[:, ::-1] + 0.5
        places = places[np.isfinite(places).all(axis=1)]
        if period:
            places[:, 0] = np.unwrap(places[:, 0], period=period)
        return places

    shapes = []
    for polygon in features.polygons:
        rings = [ring for ring in map(outline, polygon) if len(ring) > 3]
        for hole in rings[1:] if period else ():
            hole[:, 0] -= period * np.floor((hole[0, 0] - rings[0][:, 0].min()) / period)
        shifts = {-period, 0, period} if rings else ()
        shapes += [[np.add(ring, (shift, 0)).tolist() for ring in rings] for shift in shifts]

    def read(window: Window) -> Array:
        corner, shape = [span.start for span in window], [span.stop - span.start for span in window]
        flags = np.zeros(shape, np.uint8)
        if shapes:
            from rasterio import Affine
            from rasterio.features import rasterize

            geometries = ({"type": "Polygon", "coordinates": rings} for rings in shapes)
            rasterize(geometries, out=flags, transform=Affine.translation(*corner[::-1]))
        inside = points[((points >= corner) & (points < np.add(corner, shape))).all(axis=1)]
        flags[tuple((inside - corner).T.astype(np.intp))] = 1
        return flags

    return LazyCells(grid.shape, bool, read)
