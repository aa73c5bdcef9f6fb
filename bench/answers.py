"""Answers from NumPy and SciPy alone, quick enough to check the benchmarks' large inputs."""

import itertools
import math

import numpy as np
import plain
from scipy import signal, sparse

STEP = 2.0**-30  # what a step costs beside a removal, since csgraph takes 0 for no edge


def disk(shape, radius, decay=lambda distances: 1 / (1 + distances)):
    """The weights, cut to the grid."""
    down, across = (min(math.ceil(radius), side) - 1 for side in shape)
    distances = np.hypot(*np.ogrid[-down : down + 1, -across : across + 1])
    return np.where(distances < radius, decay(distances), 0)


def diamond(distance):
    offsets = abs(np.arange(-distance, distance + 1))
    return 1.0 * (offsets[:, None] + offsets <= distance)


def sums(grid, weights):
    return signal.fftconvolve(np.nan_to_num(np.asarray(grid, float)), weights, "same")


def blurred(image, distance):
    return sums(image, diamond(distance)) / sums(np.ones(image.shape), diamond(distance))


def sums_at(grid, weights, cells):
    """Direct sums, which are accurate however small they are."""
    padded = np.pad(np.asarray(grid, float), [(side // 2,) * 2 for side in weights.shape])
    rows, cols = weights.shape
    return np.array([np.nansum(padded[i : i + rows, j : j + cols] * weights) for i, j in cells])


def are_best_sites(sites, field, spacing):
    """Whether each site has the highest sum that is left, at `spacing` from those before it."""
    near = disk(field.shape, spacing, np.ones_like) > 0
    down, across = (side // 2 for side in near.shape)
    left = np.pad(field, [(down, down), (across, across)], constant_values=-np.inf)
    for row, col, value in sites:
        if not np.allclose([left[row + down, col + across], left.max()], value, rtol=1e-9):
            return False
        left[row : row + len(near), col : col + near.shape[1]][near] = -np.inf
    return True


def some_cells(shape):
    """A lattice from corner to corner."""
    return list(itertools.product(*(np.linspace(0, side - 1, 9).astype(int) for side in shape)))


def ground_sum(grid, lonlat, cell, radius, decay=np.ones_like):
    """Around one cell of a longitude/latitude grid. `decay` takes metres."""
    west, south, east, north = lonlat
    lats = north - (np.arange(grid.shape[0]) + 0.5) * (north - south) / grid.shape[0]
    lons = west + (np.arange(grid.shape[1]) + 0.5) * (east - west) / grid.shape[1]
    near = abs(lats - lats[cell[0]]) * 110_000 < radius
    metres = plain.ground_distance(lons, lats[near, None], lons[cell[1]], lats[cell[0]])
    return np.nansum(np.where(metres < radius, grid[near] * decay(metres), 0))


def covered(grid, radius, sites):
    weights = disk(grid.shape, radius, np.ones_like) > 0
    rows, cols = weights.shape
    reached = np.zeros(np.add(grid.shape, weights.shape) - 1, bool)
    for row, col, _ in sites:
        reached[row : row + rows, col : col + cols] |= weights
    inside = reached[rows // 2 :, cols // 2 :][: grid.shape[0], : grid.shape[1]]
    return np.nansum(grid[inside], dtype=float)


def steps(obstacles, diagonal=False):
    """Each step's cell, the cell that it enters, and its length. A diagonal cuts no corner."""
    index = np.arange(obstacles.size, dtype=np.int32).reshape(obstacles.shape)
    pairs = [(index[:-1], index[1:], 1), (index[:, :-1], index[:, 1:], 1)]
    if diagonal:
        falls = ~obstacles[1:, :-1] & ~obstacles[:-1, 1:]
        rises = ~obstacles[:-1, :-1] & ~obstacles[1:, 1:]
        pairs.append((index[:-1, :-1][falls], index[1:, 1:][falls], math.sqrt(2)))
        pairs.append((index[1:, :-1][rises], index[:-1, 1:][rises], math.sqrt(2)))
    first = np.concatenate([cells.ravel() for cells, _, _ in pairs])
    second = np.concatenate([cells.ravel() for _, cells, _ in pairs])
    lengths = np.concatenate([np.full(cells.size, length) for cells, _, length in pairs])
    return np.r_[first, second], np.r_[second, first], np.r_[lengths, lengths]


def removal_graph(obstacles, walls=None):
    leaves, enters, _ = steps(obstacles)
    if walls is not None:
        is_open = ~walls.flat[enters]
        leaves = leaves[is_open]
        enters = enters[is_open]
    return sparse.csr_array(
        (obstacles.flat[enters] + STEP, (leaves, enters)), (obstacles.size,) * 2
    )


def removals(obstacles, start, walls=None):
    """The fewest to each cell, or infinity; and the steps of the shortest such route."""
    source = np.ravel_multi_index(start, obstacles.shape)
    costs = sparse.csgraph.dijkstra(removal_graph(obstacles, walls), indices=source)
    fraction, whole = np.modf(costs.reshape(obstacles.shape))
    return whole + obstacles[*start], np.rint(fraction / STEP)


def is_best_route(route, obstacles, start, goal, walls=None):
    fewest, length = (each[goal] for each in removals(obstacles, start, walls))
    is_joined = (abs(np.diff(route.cells, axis=0)).sum(axis=1) == 1).all()
    ends = tuple(route.cells[0]), tuple(route.cells[-1])
    found = obstacles[*route.cells.T].sum(), len(route.removed), route.length
    return is_joined and ends == (start, goal) and found == (fewest, fewest, length)


def farthest(obstacles, budget):
    """The largest distance, by a search from every cell."""
    costs = sparse.csgraph.dijkstra(removal_graph(obstacles), limit=budget + 0.5)
    starts, ends = np.nonzero(costs + obstacles.reshape(-1, 1) < budget + 0.5)
    cols = obstacles.shape[1]
    return math.sqrt(
        np.max((starts // cols - ends // cols) ** 2 + (starts % cols - ends % cols) ** 2)
    )


def is_farthest_from_its_start(pair, obstacles, budget, walls=None):
    """As much as one search can tell of a pair."""
    joined = removals(obstacles, pair.start, walls)[0] <= budget
    distances = np.hypot(*(np.argwhere(joined) - pair.start).T)
    return joined[pair.end] and math.isclose(distances.max(), pair.distance)


def shortest(obstacles, start, goal, diagonal, budget=0):
    """The length from a free cell, with a search for each count of removals.

    Each search starts from an extra node, which leads to where the last one could remove one more.
    """
    leaves, enters, lengths = steps(obstacles, diagonal)
    removes = obstacles.flat[enters]
    extra = obstacles.size
    seeds = np.full(obstacles.size, np.inf)
    seeds[np.ravel_multi_index(start, obstacles.shape)] = 0
    for _ in range(budget + 1):
        cells = np.flatnonzero(seeds < np.inf)
        ends = np.r_[leaves[~removes], np.full_like(cells, extra)], np.r_[enters[~removes], cells]
        graph = sparse.csr_array(
            (np.r_[lengths[~removes], seeds[cells] + 1], ends), (extra + 1,) * 2
        )
        found = sparse.csgraph.dijkstra(graph, indices=extra)[:-1] - 1
        np.minimum.at(seeds, enters[removes], found[leaves[removes]] + lengths[removes])
    return found.reshape(obstacles.shape)[goal]
