"""Sites among scattered points, which have three coordinates and lie on a plane or on the Earth.

Any set of points that one disk can hold is held by a disk on one of them, or with two of them just
inside its rim. Such a disk is centred where the circles around those two cross.
"""

from typing import Any

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._earth import to_lonlat, to_space
from fastgrid._sites.runs import Indices, Tree, tree_order

PAIRS = 50_000  # and one for each point; where there are more, the points are thinned first
INSIDE = 1 - 1e-5  # of the radius


def thinned(points: Floats, side: float) -> Indices:
    """The first of the points in each cube of a side."""
    known = np.flatnonzero(np.isfinite(points).all(axis=1))
    cubes = np.floor(points[known] / side)
    order = np.lexsort(cubes.T)
    is_first = np.diff(cubes[order], axis=0, prepend=np.nan).any(axis=1)
    return np.sort(known[order[is_first]])


def free_places(
    points: Floats, radius: float, step: float, is_round: bool
) -> tuple[Indices, Floats]:
    """Which of the points are worth trying as sites, and other places: half-way between neighbours,
    and then the crossings. Where they crowd, earlier ones stand for those within a `step`."""
    from scipy.spatial import KDTree

    tree, side = KDTree(points), step
    while _pairs_within(tree, 2 * radius) > PAIRS + len(points) and side < radius:
        tree = KDTree(tree.data[thinned(tree.data, side)])
        side *= 2
    pairs = tree.query_pairs(2 * INSIDE * radius, output_type="ndarray")
    firsts, seconds = tree.data[pairs[np.lexsort(pairs.T)].T]
    is_apart = (firsts != seconds).any(axis=1)
    firsts, middles = firsts[is_apart], (firsts[is_apart] + seconds[is_apart]) / 2
    across = np.cross(middles if is_round else (0, 0, 1), middles - firsts)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    crossings = [_crossings(firsts, middles, sign * across, radius, is_round) for sign in (1, -1)]

    places = np.concatenate([points, _on_earth(middles) if is_round else middles, *crossings])
    kept = np.arange(len(places)) if tree.n == len(points) else thinned(places, step)
    return kept[kept < len(points)], places[kept[kept >= len(points)]]


def _pairs_within(tree: Any, distance: float) -> float:
    """An estimate, from about a thousand of the points."""
    sample = tree.data[:: tree.n // 1000 + 1]
    return float(tree.query_ball_point(sample, distance, return_length=True).mean() * tree.n / 2)


def _on_earth(points: Floats) -> Floats:
    return to_space(*to_lonlat(points))


def _crossings(
    firsts: Floats, middles: Floats, across: Floats, radius: float, is_round: bool
) -> Floats:
    squared_half = np.sum((firsts - middles) ** 2, axis=1, keepdims=True)
    wanted = np.maximum((INSIDE * radius) ** 2 - squared_half, 0)
    offsets: Floats = np.sqrt(wanted) * across
    if not is_round:
        return middles + offsets
    for _ in range(2):  # The Earth curves away beneath the offset, which is corrected for that.
        found = np.sum((_on_earth(middles + offsets) - firsts) ** 2, axis=1, keepdims=True)
        offsets *= np.sqrt(wanted / np.maximum(found - squared_half, 1e-12))
    return _on_earth(middles + offsets)


def best_apart(places: Floats, values: Floats, count: int, spacing: float) -> list[int]:
    """The highest, then the highest that is not nearer than `spacing` to those taken, and so on."""
    order = tree_order(places)
    tree, is_open = Tree(places[order]), np.ones(len(places), bool)
    chosen: list[int] = []
    for k in np.argsort(-values, kind="stable").tolist():
        if len(chosen) == count:
            break
        if is_open[k]:
            chosen.append(k)
            is_open[order[tree.runs(places[k : k + 1], spacing).indices()]] = False
    return chosen
