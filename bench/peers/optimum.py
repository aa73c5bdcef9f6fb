"""The best possible cover, as an integer program."""

import numpy as np
from scipy import optimize, sparse


def best_among(near, weights, count, seconds):
    """`near` has a row for each weight, and a column for each candidate. None if time runs out."""
    people, sites = near.shape
    is_site = np.arange(sites + people) < sites
    scale = weights.mean()
    served = sparse.hstack([-1.0 * near, sparse.eye(people)])
    result = optimize.milp(
        np.r_[np.zeros(sites), -weights / scale],
        integrality=is_site,
        bounds=(0, 1),
        constraints=[(served, -np.inf, 0), (is_site[None] * 1.0, 0, count)],
        options={"time_limit": seconds},
    )
    return -result.fun * scale if result.success else None


def optimum(grid, radius, count, seconds=300):
    """The most that `count` sites on cells with data can cover."""
    sites = np.argwhere(~np.isnan(grid))
    people = np.argwhere(grid > 0)
    near = sparse.csr_array(radius > np.hypot(*(people[:, None] - sites).T).T)
    return best_among(near, grid[grid > 0], count, seconds)
