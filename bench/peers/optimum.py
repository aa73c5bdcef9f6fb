"""The best possible cover, as an integer program."""

import numpy as np
import scipy.optimize
import scipy.sparse


def optimum(grid, radius, count, seconds=300):
    """The most that `count` sites on cells with data can cover."""
    sites, people = np.argwhere(~np.isnan(grid)), np.argwhere(grid > 0)
    near = scipy.sparse.csr_array(radius > np.hypot(*(people[:, None] - sites).T).T)
    is_site = np.arange(len(sites) + len(people)) < len(sites)
    served = scipy.sparse.hstack([-1.0 * near, scipy.sparse.eye(len(people))])
    result = scipy.optimize.milp(
        np.concatenate([np.zeros(len(sites)), -grid[grid > 0] / np.nanmean(grid)]),
        integrality=is_site,
        bounds=(0, 1),
        constraints=[(served, -np.inf, 0), (is_site[None] * 1.0, 0, count)],
        options={"time_limit": seconds},
    )
    return -result.fun * np.nanmean(grid) if result.success else None
