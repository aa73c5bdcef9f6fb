"""A call of every public function, for the tests that must hold of them all."""

import inspect
import re

import numpy as np

import fastgrid

FUNCTIONS = [name for name in fastgrid.__all__ if inspect.isfunction(getattr(fastgrid, name))]


def array_parameters(function):
    """Those whose annotation says so."""
    signature = inspect.getsource(function).partition('"""')[0]
    return re.findall(r"(\w+): [\w |]*ArrayLike", signature)


def arguments_of(name, shape=(41, 53)):
    """With every array argument given. Whole numbers up to 99 fit any type."""
    rng = np.random.default_rng(0)
    grid, flags = rng.integers(100, size=shape), rng.random(shape) < 0.6
    walls = rng.random(shape) < 0.05
    walls[:3, :3] = walls[-3:, -3:] = False
    disk = {"grid": grid, "radius": 5.5}
    psf = np.array([[0, 1, 0, 0], [1, 5, 3, 0], [0, 2, 1, 1]])
    blurred = fastgrid.blur(grid, 2).round()
    return {
        "disk_sum": disk,
        "disk_mean": disk,
        "best_site": disk | {"allowed": flags},
        "best_sites": disk | {"allowed": flags, "count": 4},
        "cover": disk | {"allowed": flags, "count": 4, "existing": np.array([[3, 4], [9, 20]])},
        "blur": {"image": grid, "distance": 2},
        "deblur": {"blurred": grid[:10, :10], "distance": 1},
        "restore": {"blurred": blurred, "psf": psf, "noise": 1},
        "find_blur": {"blurred": blurred},
        "removal_costs": {
            "obstacles": flags,
            "sources": np.array([[0, 1], [7, 2]]),
            "walls": walls,
        },
        "removal_route": {
            "obstacles": flags,
            "start": np.array([0, 1]),
            "goal": np.subtract(shape, 1),
            "walls": walls,
        },
        "farthest_pair": {"obstacles": flags, "budget": 3, "walls": walls},
    }[name]


def numbers_in(result):
    """All that a result holds, as one flat array."""
    if isinstance(result, fastgrid.Defocus | fastgrid.Motion):
        result = list(vars(result).values())
    if isinstance(result, fastgrid.Shake):
        result = result.kernel()
    if isinstance(result, list | tuple):
        return np.concatenate([[], *map(numbers_in, result)])
    return np.ravel(np.array([] if result is None else result, float))
