"""Sites among scattered points, which have three coordinates and lie on a plane or on the Earth.

A site may stand anywhere, but only finitely many places need be tried. Any set of points that one
disk can hold is also held by a disk that is centred on one of them, or that has two of them just
inside its rim. The centre of such a disk is a crossing of the circles around those two. The
literature calls these places the circle intersect point set.
"""

from typing import TYPE_CHECKING

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._earth import to_lonlat, to_space
from fastgrid._sites.runs import Indices, Tree, tree_order

if TYPE_CHECKING:
    from scipy.spatial import KDTree

MAX_PAIRS = 50_000  # and one more for each point; beyond that, the points are thinned first
SAMPLE_SIZE = 1000  # points, from which the number of pairs is estimated
INSIDE = 1 - 1e-5  # The circles have this share of the radius, so that rounding loses no point.


def thinned(points: Floats, side: float) -> Indices:
    """Cut space into cubes of this side, and keep the first point in each."""
    known = np.flatnonzero(np.isfinite(points).all(axis=1))
    cubes = np.floor(points[known] / side)
    order = np.lexsort(cubes.T)
    is_first = np.diff(cubes[order], axis=0, prepend=np.nan).any(axis=1)
    return np.sort(known[order[is_first]])


def free_places(
    points: Floats, radius: float, step: float, is_round: bool
) -> tuple[Indices, Floats]:
    """The places that are worth trying as sites: some of the points, and some other places.

    The others are the midpoints of neighbours, and then the crossings. Where points crowd, a place
    stands for all later ones within about a `step` of it. `is_round` is true on the Earth.
    """
    tree = _sparse_tree(points, radius, step)
    firsts, seconds = _pairs_within(tree, 2 * INSIDE * radius)
    middles = (firsts + seconds) / 2
    crossings = _crossings(firsts, middles, INSIDE * radius, is_round)
    if is_round:
        middles = _on_earth(middles)

    places = np.concatenate([points, middles, *crossings])
    is_crowded = tree.n < len(points)
    kept = thinned(places, step) if is_crowded else np.arange(len(places))
    is_point = kept < len(points)
    return kept[is_point], places[kept[~is_point]]


def _sparse_tree(points: Floats, radius: float, step: float) -> "KDTree":
    """A tree of the points, which are thinned until few pairs of their circles cross."""
    from scipy.spatial import KDTree

    tree = KDTree(points)
    side = step
    while _estimate_pairs(tree, 2 * radius) > MAX_PAIRS + len(points) and side < radius:
        tree = KDTree(tree.data[thinned(tree.data, side)])
        side *= 2
    return tree


def _estimate_pairs(tree: "KDTree", distance: float) -> float:
    sample = tree.data[:: tree.n // SAMPLE_SIZE + 1]
    neighbours = tree.query_ball_point(sample, distance, return_length=True)
    return float(neighbours.mean() * tree.n / 2)


def _pairs_within(tree: "KDTree", distance: float) -> tuple[Floats, Floats]:
    """The two ends of each pair of distinct points, in an order that the tree does not affect."""
    pairs = tree.query_pairs(distance, output_type="ndarray")
    pairs = pairs[np.lexsort(pairs.T)]
    firsts, seconds = tree.data[pairs.T]
    is_distinct = (firsts != seconds).any(axis=1)
    return firsts[is_distinct], seconds[is_distinct]


def _crossings(firsts: Floats, middles: Floats, radius: float, is_round: bool) -> list[Floats]:
    """Where the circles around each pair cross: on one side of the pair, and on the other."""
    up = middles if is_round else np.array([0, 0, 1])
    across = np.cross(up, middles - firsts)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    squared_half = _squared_lengths(firsts - middles)
    squared_offset = np.maximum(radius**2 - squared_half, 0)
    offsets = np.sqrt(squared_offset) * across
    if not is_round:
        return [middles + offsets, middles - offsets]

    def on_surface(offsets: Floats) -> Floats:
        # The Earth curves away beneath an offset, so rescale it by the length that it comes to.
        for _ in range(2):
            reached = _squared_lengths(_on_earth(middles + offsets) - firsts) - squared_half
            offsets = offsets * np.sqrt(squared_offset / np.maximum(reached, 1e-12))
        return _on_earth(middles + offsets)

    return [on_surface(offsets), on_surface(-offsets)]


def _squared_lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.sum(vectors**2, axis=1, keepdims=True)
    return lengths


def _on_earth(points: Floats) -> Floats:
    """Move each point to the surface, along the line from the Earth's centre."""
    return to_space(*to_lonlat(points))


def best_apart(places: Floats, values: Floats, count: int, spacing: float) -> list[int]:
    """Choose the place of highest value, then the highest that is at least `spacing` from those
    chosen, and so on up to `count`."""
    order = tree_order(places)
    tree = Tree(places[order])
    is_open = np.ones(len(places), bool)
    chosen: list[int] = []
    for index in np.argsort(-values, kind="stable").tolist():
        if len(chosen) == count:
            break
        if is_open[index]:
            chosen.append(index)
            too_near = tree.runs(places[index : index + 1], spacing).indices()
            is_open[order[too_near]] = False
    return chosen
