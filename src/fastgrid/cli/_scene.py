"""What `sites` and `cover` share: their options, and the grid and the disk that those lead to."""

import argparse
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastgrid._convolve.blocks import cut
from fastgrid._io import formats, ground, masks, points, regrid
from fastgrid._io.dataset import LONLAT, Cells, Dataset, LazyCells, gathered
from fastgrid._io.errors import check_suffix, naming
from fastgrid._io.georeference import Georeference, as_crs, same_system
from fastgrid.cli._options import check_outputs, counting_number, real_number

UNITS = {"km": 1000, "mi": 1609.344, "m": 1}
CELLS_PER_RADIUS = 20  # when points are summed into cells
WARP_ONCE = 2**26  # cells; a larger raster is warped by windows, each time that they are read


class Length(NamedTuple):
    size: float
    in_metres: bool


class Scene(NamedTuple):
    own: Dataset  # the file's grid, in whose terms sites are reported
    grid: Dataset  # the one band that is searched, which may have been warped
    geometry: dict[str, Any]  # `cell_size` or `lonlat`
    allowed: Cells | None
    notes: list[str]

    @property
    def cells(self) -> Cells:
        return self.grid.bands[0]


def length(text: str) -> Length:
    unit = next((unit for unit in UNITS if text.lower().endswith(unit)), "")
    try:
        return Length(real_number(text[: len(text) - len(unit)]) * UNITS.get(unit, 1), bool(unit))
    except argparse.ArgumentTypeError:
        message = f"expected a length such as 12.5 (cells), 1500m, 2km or 3mi, not {text!r}"
        raise argparse.ArgumentTypeError(message) from None


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file", type=Path, metavar="FILE", help="a raster, a picture, or a table of cells or points"
    )
    add("--radius", type=length, required=True, metavar="R", help="in cells, or in m, km or mi")
    add("--count", type=counting_number, default=1, metavar="N", help="sites to find (default: 1)")
    add("--allowed", type=Path, metavar="FILE", help="where a site may stand: a grid or features")
    add("--nodata", type=float, metavar="V", help="a value that marks missing cells")
    add("--band", type=counting_number, metavar="N", help="which of several bands, from 1")
    add("--crs", metavar="CRS", help="the coordinate system of a file with none, as EPSG:4326")
    add("--weight", metavar="NAME", help="the column that weighs a table's points")
    add("--cell", type=length, metavar="S", help="of the cells for points (default: R/20)")
    add("--out", type=Path, metavar="FILE", help="write the sites as .geojson or .csv")
    add("--plot", type=Path, metavar="PNG", help="draw the sites and their disks")
    add("--json", action="store_true", help="print the result as JSON")


def check_units(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    for name in "spacing", "cell":
        if (given := getattr(args, name, None)) and given.in_metres != args.radius.in_metres:
            parser.error(f"give --radius and --{name} both with a unit, or both without")


def read_scene(args: argparse.Namespace, inputs: list[Path], outputs: list[Path | None]) -> Scene:
    """Read the files, and check the outputs. `inputs` and `outputs` are the command's own."""
    notes: list[str] = []
    own = formats.read(args.file, formats.FORMATS)
    inputs = [*inputs, args.file, *own.sources]
    geometry: dict[str, Any] = {}
    if own.features:
        own, geometry = _grid_of_points(own, args, notes)
    elif args.weight or args.cell:
        raise ValueError("is a grid, but --weight and --cell are for a table of points")
    else:
        nodata = args.nodata if own.nodata is None else own.nodata
        own = Dataset(
            [own.band(args.band, args.nodata)], georeference=own.georeference, nodata=nodata
        )
    if args.crs:
        if own.georeference is None:
            raise ValueError("has no map coordinates for --crs to apply to")
        own = own._replace(
            georeference=own.georeference._replace(crs=_named(own.georeference.crs, args))
        )

    grid = own
    if args.radius.in_metres:
        if (found := ground.geometry_of(own.georeference, own.shape)) is None:
            grid = _on_lonlat(own)
            found = ground.geometry_of(grid.georeference, grid.shape)
            notes.append(
                "its projection distorts distances, so it was summed onto longitude and latitude; "
                "a field or a plot is on that grid"
            )
        geometry = found or {}

    allowed = None
    if args.allowed:
        with naming(args.allowed):
            mask = formats.read(args.allowed, formats.FORMATS)
            allowed = _allowed_cells(mask, own, grid)
        inputs += [args.allowed, *mask.sources]
    is_geojson = args.out and check_suffix(args.out, [".geojson", ".csv"]) == ".geojson"
    if is_geojson and not (own.georeference and own.georeference.crs):
        raise ValueError("has no coordinate system, which GeoJSON needs; give --crs, or write .csv")
    check_outputs(inputs, [*outputs, args.out], args.plot)
    return Scene(own, grid, geometry, allowed, notes)


def _named(crs: Any, args: argparse.Namespace) -> Any:
    """A file's coordinate system, or else the one of --crs."""
    if args.crs and crs and not same_system(crs, as_crs(args.crs)):
        raise ValueError(f"has a coordinate system of its own, which is not {args.crs}")
    return crs or (args.crs and as_crs(args.crs))


def _grid_of_points(
    table: Dataset, args: argparse.Namespace, notes: list[str]
) -> tuple[Dataset, dict[str, Any]]:
    """The grid, and its geometry if the radius has no unit."""
    features = table.features
    if features is None or features.polygons or not len(features.x):
        raise ValueError("holds polygons or nothing, where points or a grid are needed")
    name, weights = points.weights_of(features, args.weight)
    weights[weights == args.nodata] = np.nan
    notes.append(f"each point counts {'1' if name is None else f'as its {name!r}'}")
    if not args.cell and (lattice := regrid.as_lattice(features, weights)):
        return lattice, {}

    radius, side = (
        args.radius.size,
        args.cell.size if args.cell else args.radius.size / CELLS_PER_RADIUS,
    )
    if not side:
        raise ValueError("its points need a radius and a cell above 0")
    place = Georeference((), _named(regrid.system_of(features), args))
    unit = 1.0
    if place.full_turn == 360:
        if not args.radius.in_metres:
            raise ValueError("its points are in degrees, so give the radius in m, km or mi")
        if abs(features.y).max() > 90:
            raise ValueError("has latitudes past 90, so its coordinate system is not the one given")
        features, args.crs = features._replace(crs=LONLAT), None
    elif place.crs and args.radius.in_metres:
        unit = place.crs.units_factor[1]
    size = f"{side:g} m" if args.radius.in_metres else f"{side:g}, in the unit of x and y"
    notes.append(f"{len(weights):,} points were summed into cells of {size}")
    margin = min(radius, 2 * CELLS_PER_RADIUS * side) + side
    return regrid.binned(features, weights, side / unit, margin / unit), {"cell_size": side}


def _on_lonlat(raster: Dataset) -> Dataset:
    assert raster.georeference
    target, shape = ground.lonlat_cover(raster.georeference, raster.shape)
    cells = regrid.warped(raster.bands[0], raster.georeference, target, shape, "sum")
    cells.windows = [block.inner for block in cut(shape, (0, 0))]
    band = gathered(cells) if math.prod(shape) <= WARP_ONCE else cells
    return raster._replace(bands=[band], georeference=target)


def _allowed_cells(mask: Dataset, own: Dataset, grid: Dataset) -> Cells:
    if features := mask.features:
        # A lattice of zeros and ones is a raster, not a list of candidates.
        flags = (
            [column() for column in features.columns.values()] if len(features.columns) == 1 else []
        )
        if not (flags and (lattice := regrid.as_lattice(features, flags[0]))):
            return regrid.rasterized(features, own, grid)
        mask = lattice
    cells = masks.allowed_of(mask)
    if not (mask.georeference and own.georeference):
        masks.check_aligned(mask, own)
    source = mask.georeference if mask.georeference and own.georeference else own.georeference
    if not (source and own.georeference and grid.georeference):
        return cells
    if source.crs and not own.georeference.crs and not source.matches(own.georeference, own.shape):
        raise ValueError("lies on another grid, and the grid has no coordinate system; give --crs")
    source = source._replace(crs=source.crs or own.georeference.crs)
    if mask.shape == grid.shape and source.matches(grid.georeference, grid.shape):
        return cells
    moved = regrid.warped(cells, source, grid.georeference, grid.shape, "nearest")
    return LazyCells(grid.shape, bool, lambda window: moved[window] > 0)
