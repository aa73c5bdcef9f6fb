"""Slow, obviously right versions, written from the definitions."""

import heapq
import itertools
import math
from fractions import Fraction

import numpy as np

UNREACHABLE = 2**31 - 1
EQUATOR, E2, MEAN_RADIUS = 6_378_137.0, (2 - 1 / 298.257223563) / 298.257223563, 6_371_008.8
DECAYS = {
    "inverse": lambda d, r: 1 / (1 + d),
    "uniform": lambda d, r: 1.0,
    "linear": lambda d, r: 1 - d / r,
    "gaussian": lambda d, r: np.exp(-(d**2) / (2 * (r / 3) ** 2)),
}


def offsets_in(shape):
    return itertools.product(range(1 - shape[0], shape[0]), range(1 - shape[1], shape[1]))


def is_nearer(distance, radius):
    return distance < radius - 4 * math.ulp(radius)


def disk(shape, radius, decay="inverse", cell_size=(1, 1)):
    """The weight of each offset that can matter on a grid."""
    unit = min(cell_size)
    span = [min(side, int(radius / size) + 2) for side, size in zip(shape, cell_size, strict=True)]
    distances = {
        (i, j): math.hypot(i * cell_size[0], j * cell_size[1]) for i, j in offsets_in(span)
    }
    return {
        offset: float(decay(np.array(d)))
        if callable(decay)
        else DECAYS[decay](d / unit, radius / unit)
        for offset, d in distances.items()
        if is_nearer(d, radius)
    }


def diamond(shape, distance):
    span = [min(side, distance + 1) for side in shape]
    return {(i, j): 1 for i, j in offsets_in(span) if abs(i) + abs(j) <= distance}


def shifted_sum(grid, weights):
    rows, cols = grid.shape
    total = np.zeros_like(grid)
    for (i, j), weight in weights.items():
        total[max(-i, 0) : rows - max(i, 0), max(-j, 0) : cols - max(j, 0)] += (
            weight * grid[max(i, 0) : rows - max(-i, 0), max(j, 0) : cols - max(-j, 0)]
        )
    return total


def sums(grid, weights):
    """The sums, the sums of magnitudes, and the weights of the cells with data."""
    grid = np.ma.filled(np.ma.asarray(grid).astype(np.float64), np.nan)
    present = ~np.isnan(grid)
    values = np.where(present, grid, 0)
    total = shifted_sum(values, weights)
    if weights:
        total[shifted_sum(present * 1.0, dict.fromkeys(weights, 1)) == 0] = np.nan
    return total, shifted_sum(abs(values), weights), shifted_sum(present * 1.0, weights)


def best_sites(grid, radius, count, spacing=None, allowed=None, decay="inverse", cell_size=(1, 1)):
    total = sums(grid, disk(np.shape(grid), radius, decay, cell_size))[0]
    total[np.isnan(grid) if allowed is None else allowed == 0] = np.nan
    rows, cols = np.indices(total.shape)
    sites = []
    while len(sites) < count and not np.isnan(total).all():
        top = np.nanmax(total)
        row, col = np.argwhere(total >= top - 1e-12 * abs(top))[0]
        sites.append((row, col, total[row, col]))
        distances = np.hypot((rows - row) * cell_size[0], (cols - col) * cell_size[1])
        total[is_nearer(distances, 2 * radius if spacing is None else spacing)] = np.nan
        total[row, col] = np.nan
    return sites


def ground_distance(lon, lat, other_lon, other_lat):
    """The chord on the WGS84 ellipsoid, bent onto the mean sphere."""

    def place(lon, lat):
        normal = EQUATOR / np.sqrt(1 - E2 * np.sin(lat) ** 2)
        from_axis = normal * np.cos(lat)
        return from_axis * np.cos(lon), from_axis * np.sin(lon), normal * (1 - E2) * np.sin(lat)

    here = place(np.radians(lon), np.radians(lat))
    there = place(np.radians(other_lon), np.radians(other_lat))
    chords = np.sqrt(sum((a - b) ** 2 for a, b in zip(here, there, strict=True)))
    return 2 * MEAN_RADIUS * np.arcsin(np.minimum(chords / (2 * MEAN_RADIUS), 1))


def ground_distances(shape, lonlat):
    """Between every two cells."""
    west, south, east, north = lonlat
    rows, cols = np.indices(shape).reshape(2, -1) + 0.5
    lat = north - rows * (north - south) / shape[0]
    lon = west + cols * (east - west) / shape[1]
    return ground_distance(lon[:, None], lat[:, None], lon, lat)


def ground_weights(shape, lonlat, radius, decay):
    distances = ground_distances(shape, lonlat)
    west, south, east, north = np.radians(lonlat)
    squeeze = 1 - E2 * math.sin((north + south) / 2) ** 2
    unit = EQUATOR * min(
        (1 - E2) / squeeze**1.5 * (north - south) / shape[0],
        math.cos((north + south) / 2) / squeeze**0.5 * (east - west) / shape[1],
    )
    weights = (
        decay(distances) if callable(decay) else DECAYS[decay](distances / unit, radius / unit)
    )
    return np.where(distances < radius, weights, 0), distances < radius


def cell_areas(shape, lonlat):
    """But for a constant: the area from the equator to a parallel, in differences."""
    parallels = np.linspace(lonlat[3], lonlat[1], shape[0] + 1, dtype=np.longdouble)
    sines = np.sin(np.radians(parallels.clip(-90, 90)))
    zones = sines / (1 - E2 * sines**2) + np.arctanh(E2**0.5 * sines) / E2**0.5
    return np.repeat(-np.diff(zones).astype(float), shape[1])


def blur(image, distance):
    total, _, counts = sums(image, diamond(np.shape(image), distance))
    return total / counts


def blur_matrix(rows, cols, distance):
    down, across = np.indices((rows, cols)).reshape(2, -1)
    return (abs(down[:, None] - down) + abs(across[:, None] - across) <= distance).astype(np.int64)


def is_regular(rows, cols, distance, prime=2**31 - 1):
    """Whether the blur matrix has full rank modulo a prime."""
    matrix = blur_matrix(rows, cols, distance)
    for k in range(len(matrix)):
        live = k + np.flatnonzero(matrix[k:, k])
        if not len(live):
            return False
        matrix[[k, live[0]]] = matrix[[live[0], k]]
        end = np.flatnonzero(matrix[k])[-1] + 1
        factors = matrix[live[1:], k] * pow(int(matrix[k, k]), -1, prime) % prime
        matrix[live[1:], k:end] = (
            matrix[live[1:], k:end] - np.outer(factors, matrix[k, k:end])
        ) % prime
    return True


def exact_deblur(images, distance):
    """Solve for a stack of images of Fractions, by fraction-free elimination. None if singular."""
    count, rows, cols = images.shape
    matrix, size = blur_matrix(rows, cols, distance).astype(object), rows * cols
    scale = math.lcm(*(value.denominator for value in images.flat))
    right = np.vectorize(int, otypes=[object])(images.reshape(count, size) * scale)
    table = np.hstack([matrix, (right * matrix.sum(axis=1)).T])
    previous = 1
    for k in range(size):
        live = k + np.flatnonzero(table[k:, k])
        if not len(live):
            return None
        table[[k, live[0]]] = table[[live[0], k]]
        others = np.arange(size) != k
        table[others, k + 1 :] = (
            table[others, k + 1 :] * table[k, k] - np.outer(table[others, k], table[k, k + 1 :])
        ) // previous
        previous = table[k, k]
    return (table[:, size:] * Fraction(1, previous * scale)).T.reshape(images.shape)


def fixed(value, decimals):
    """A Fraction in fixed point, with halves away from zero and no negative zero."""
    units = math.floor(abs(value) * 10**decimals + Fraction(1, 2))
    whole, fraction = divmod(units, 10**decimals)
    return f"{'-' if value < 0 and units else ''}{whole}.{fraction:0{decimals}}"


def dijkstra(obstacles, sources, walls=None):
    """The fewest (removals, steps) to each cell that can be reached."""
    costs = {
        cell: int(value != 0)
        for cell, value in np.ndenumerate(obstacles)
        if walls is None or not walls[cell]
    }
    heap = sorted((costs[cell], 0, cell) for cell in map(tuple, sources) if cell in costs)
    best = {}
    while heap:
        removals, steps, (row, col) = heapq.heappop(heap)
        if (row, col) not in best:
            best[row, col] = removals, steps
            for cell in (row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1):
                if cell in costs and cell not in best:
                    heapq.heappush(heap, (removals + costs[cell], steps + 1, cell))
    return best


def lengths_by_removals(obstacles, start, walls, diagonal, most=12):
    """The shortest length to each (cell, removals), for up to so many removals."""
    ground = {cell: int(v != 0) for cell, v in np.ndenumerate(obstacles) if not walls[cell]}
    heap, best = [(0.0, ground[start], start)] if start in ground else [], {}
    while heap:
        length, removals, (row, col) = heapq.heappop(heap)
        if removals > most or ((row, col), removals) in best:
            continue
        best[(row, col), removals] = length
        for i, j in itertools.product((-1, 0, 1), repeat=2):
            cell, beside = (
                (row + i, col + j),
                [ground.get((row + i, col)), ground.get((row, col + j))],
            )
            if cell in ground and (
                abs(i) + abs(j) == 1 or (diagonal and i and j and beside == [0, 0])
            ):
                heapq.heappush(heap, (length + math.hypot(i, j), removals + ground[cell], cell))
    return best


def farthest_by_budget(obstacles, walls=None):
    """For each count of removals, the largest squared distance of a pair that needs so many."""
    farthest = {}
    for start in np.ndindex(obstacles.shape):
        for (row, col), (removals, _) in dijkstra(obstacles, [start], walls).items():
            squared = (row - start[0]) ** 2 + (col - start[1]) ** 2
            farthest[removals] = max(farthest.get(removals, 0), squared)
    return farthest
