"""Sum people onto a regular grid, where their own cells or points lie on none."""

import tempfile

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._arguments.lengths import Length
from fastgrid._geo.people import Grid, People, Points, RegularGrid, grid_of, widest_gap
from fastgrid._geo.ruler import convert
from fastgrid._io.dataset import Array, Cells
from fastgrid._io.errors import check_size
from fastgrid._io.georeference import Georeference
from fastgrid._limits import MAX_CELLS


class Bins:
    """The people, summed in the cells of a regular `grid`. The arrays lie in a temporary file.

    For a raster, `origins` leads back from the bins to its own cells. It holds 1 more than the flat
    index of a cell in the bin where a site may stand, or 0 if there is none. A site may stand on
    the cells that are `allowed`, or by default on those with data.
    """

    def __init__(self, people: People, allowed: Cells | None = None) -> None:
        self._people = people
        self._georeference, shape = _layout_for(people)
        check_size(shape, MAX_CELLS)
        with tempfile.TemporaryFile() as file:
            memory = np.asarray(np.memmap(file, float, "w+", shape=(2, *shape)))
        self._sums = memory[0]
        self.origins = memory[1].view(np.int64)
        if isinstance(people, Points):
            self._add(people.xy, people.weights, np.zeros(len(people.weights), np.int64))
        elif isinstance(people, Grid):
            self._add_cells(people, allowed)

        radius = people.radius
        if not radius.in_metres:  # For points it is in the unit of x and y, and here in cells.
            radius = Length(radius.size / people.cell_side, in_metres=False)
        ruler = people.ruler._replace(crs=self._georeference.crs)
        grid = grid_of(self._sums, self._georeference, radius, ruler)
        assert isinstance(grid, RegularGrid)
        self.grid = grid

    def _add_cells(self, grid: Grid, allowed: Cells | None) -> None:
        for window in grid.windows:
            weights = grid.cells[window].astype(float)
            may_stand = ~np.isnan(weights) if allowed is None else allowed[window]
            is_used = may_stand | (np.nan_to_num(weights) != 0)
            rows, cols = np.mgrid[window][:, is_used]
            origins = np.where(may_stand[is_used], rows * grid.shape[1] + cols + 1, 0)
            self._add(grid.georeference.centres(rows, cols), weights[is_used], origins)

    def _add(self, xy: Floats, weights: Floats, origins: Array) -> None:
        xy = convert(xy, self._people.ruler.crs, self._georeference.crs)
        cells = self._georeference.cells(xy, self._sums.shape).round()
        is_mapped = np.isfinite(cells[0])
        rows, cols = cells[:, is_mapped].astype(np.intp)
        bins = np.ravel_multi_index((rows, cols), self._sums.shape, "clip")
        np.add.at(self._sums.ravel(), bins, np.nan_to_num(weights[is_mapped], posinf=np.inf))
        np.maximum.at(self.origins.ravel(), bins, origins[is_mapped])


def _layout_for(people: People) -> tuple[Georeference, tuple[int, ...]]:
    """The nominal grid of points, or a grid around a raster with cells of about the same size."""
    if not isinstance(people, Grid):
        return people.georeference, people.shape
    xy = people.mesh(129)
    points = people.to_space(xy)
    is_mapped = np.isfinite(points[..., 0])
    margin = widest_gap(points)
    if not is_mapped.all():  # The outline of a world map lies some way beyond the mesh.
        margin *= 4
    return people.ruler.grid_around(xy[:, is_mapped], people.cell_side, margin)
