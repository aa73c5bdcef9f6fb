"""Sum people onto a regular grid, where their own cells or points lie on none."""

import tempfile

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._geo.people import Grid, People, Points, widest_gap
from fastgrid._geo.regrid import grid_around
from fastgrid._geo.ruler import Length, convert
from fastgrid._io.dataset import Array, Cells
from fastgrid._io.errors import check_size
from fastgrid._limits import MAX_CELLS


def binned(people: People, allowed: Cells | None = None) -> tuple[Grid, Array]:
    """The sums; and for each of their cells, the index from 1 of one of a raster's own cells there
    where a site may stand, or 0. Both lie in a temporary file."""
    place, shape = people.georeference, people.shape
    if isinstance(people, Grid):
        xy = people.samples(129)
        points = people.to_space(xy)
        is_mapped = np.isfinite(points[..., 0])
        margin = widest_gap(points) * (1 if is_mapped.all() else 4)  # to a world map's outline
        place, shape = grid_around(people.ruler, xy[:, is_mapped], people.unit, margin)
    check_size(shape, MAX_CELLS)
    with tempfile.TemporaryFile() as file:
        memory = np.asarray(np.memmap(file, float, "w+", shape=(2, *shape)))
    sums, origins = memory[0], memory[1].view(np.int64)

    def add(xy: Floats, weights: Floats, indices: Array) -> None:
        cells = place.cells(convert(xy, people.ruler.crs, place.crs), shape).round()
        is_known = np.isfinite(cells[0])
        flat = np.ravel_multi_index(tuple(cells[:, is_known].astype(np.intp)), shape, "clip")
        np.add.at(sums.ravel(), flat, np.nan_to_num(weights[is_known], posinf=np.inf))
        np.maximum.at(origins.ravel(), flat, indices[is_known])

    if isinstance(people, Points):
        add(people.xy, people.weights, np.zeros(len(people.weights), np.int64))
    elif isinstance(people, Grid):
        for window in people.windows:
            weights = people.cells[window].astype(float)
            may_stand = ~np.isnan(weights) if allowed is None else allowed[window]
            is_used = may_stand | (np.nan_to_num(weights) != 0)
            rows, cols = np.mgrid[window][:, is_used]
            indices = np.where(may_stand[is_used], rows * people.shape[1] + cols + 1, 0)
            add(people.georeference.centres(rows, cols), weights[is_used], indices)
    radius = people.radius
    if not radius.in_metres:  # It was in the unit of x and y.
        radius = Length(radius.size / people.unit, False)
    return Grid(sums, place, radius, people.ruler._replace(crs=place.crs)), origins
