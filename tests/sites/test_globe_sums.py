"""The scratch memory of the sums on the globe."""

import numpy as np
import plain
import pytest

from fastgrid import disk_sum

EQUATOR_ROW = (-180, -0.5, 180, 0.5)


@pytest.mark.parametrize("cols", range(340, 344))
def test_a_disk_may_be_wider_across_the_date_line(level, cols):
    """With the rim on a cell's centre, rounding may take that cell in only across the edge. The
    eighth cell is the first whose weight lies beyond a cache line."""
    grid = np.zeros((1, cols))
    grid[0, 0] = 1
    rim = plain.ground_distances(grid.shape, EQUATOR_ROW)[0, 8]
    for radius in rim * (1 + np.linspace(-1e-14, 1e-14, 21)):
        sums = disk_sum(grid, radius, decay="linear", lonlat=EQUATOR_ROW)
        assert sums[0, [8, -8]] == pytest.approx(0, abs=1e-9)
