from functools import partial

import answers
import numpy as np
from optional import Optional
from points import sweep
from scipy import ndimage, signal
from towns import hills

from fastgrid import best_site, best_sites, disk_mean, disk_sum

cv2 = Optional("cv2")

RADII = [1.5, 3, 6, 10, 30, 100, 300, 500]
SHAPES = [(250, 250), (331, 1009), (500, 500), (1024, 1024), (2003, 1499), (4000, 4000)]
SOME = {
    "shape": [(250, 250), (500, 500), (2003, 1499), (4000, 4000)],
    "radius": [1.5, 6, 30, 100, 500],
}


def small(shape, *rest):
    return max(shape) <= 500


def peers(grid, radius, then=lambda sums: sums):
    """Each has a ready kernel, cut to the grid."""
    kernel = answers.disk(grid.shape, radius).astype(grid.dtype)
    calls = {
        "cv2.filter2D": partial(cv2.filter2D, grid, -1, kernel, borderType=cv2.BORDER_CONSTANT),
        "fftconvolve": partial(signal.fftconvolve, grid, kernel, "same"),
        "oaconvolve": partial(signal.oaconvolve, grid, kernel, "same"),
    }
    if radius <= 10:  # its time grows with the disk's area, and it is already the slowest here
        calls["ndimage.correlate"] = partial(ndimage.correlate, grid, kernel, mode="constant")
    return {name: lambda call=call: then(call()) for name, call in calls.items()}


def close(ours, theirs):
    return (
        abs(np.nan_to_num(ours) - theirs).max()
        <= (1e-9 if ours.itemsize == 8 else 1e-5) * abs(theirs).max()
    )


@sweep(small, shape=SHAPES, radius=RADII)
def time_disk_sum(race, rng, shape, radius):
    grid = rng.random(shape)
    ours = partial(disk_sum, grid, radius)
    race("disk_sum, 250×250 and up", ours, peers(grid, radius), close, at_least=2, mean=3)


@sweep(shape=[(30, 30), (67, 41), (127, 127)], radius=[1.5, 3, 10, 30, 500])
def time_small_disk_sum(race, rng, shape, radius):
    grid = rng.random(shape)
    ours = partial(disk_sum, grid, radius)
    race("disk_sum, smaller grids", ours, peers(grid, radius), close, at_least=1)


@sweep(small, shape=SHAPES, radius=RADII)
def time_best_site(race, rng, shape, radius):
    grid = rng.random(shape)

    def agree(site, index):
        return divmod(index, shape[1]) == site[:2]

    ours = partial(best_site, grid, radius)
    race("best_site", ours, peers(grid, radius, np.argmax), agree, at_least=4)


FLOAT32 = {"shape": [(500, 500), (1201, 1801), (3601, 3601)], "radius": [1.5, 2.5, 3.5, 4.9, 8, 40]}


@sweep(small, **FLOAT32)
def time_float32(race, rng, shape, radius):
    grid = rng.random(shape, np.float32)
    ours = partial(disk_sum, grid, radius, dtype=np.float32)
    race("disk_sum, float32", ours, peers(grid, radius), close, at_least=2)


@sweep(small, **FLOAT32)
def time_float32_site(race, rng, shape, radius):
    grid = rng.random(shape, np.float32)

    def agree(site, index):
        cells = site[:2], divmod(index, shape[1])
        sums = answers.sums_at(grid, answers.disk(shape, radius), cells)
        return np.allclose(sums, site.value, rtol=1e-5)

    ours = partial(best_site, grid, radius)
    race("best_site, float32", ours, peers(grid, radius, np.argmax), agree, at_least=2.5)


@sweep(small, shape=[(500, 500), (3000, 3500)], radius=[2.5, 30])
def time_fortran_order(race, rng, shape, radius):
    grid = rng.random(shape)
    ours = partial(disk_sum, np.asfortranarray(grid), radius)
    rivals = {"C order": partial(disk_sum, grid, radius)}
    race("disk_sum, Fortran order", ours, rivals, close, at_most=1.25)


@sweep(lambda radius: False, radius=[2.6, 83])
def time_large(race, rng, radius):
    grid = rng.random((3000, 3500))
    race(
        "disk_sum, 3000×3500",
        partial(disk_sum, grid, radius),
        peers(grid, radius),
        close,
        at_least=2,
    )


@sweep(data=["a hill", "holes"])
def time_many_decades(race, rng, data):
    noise = rng.random((1000, 1000))
    cells = answers.some_cells(noise.shape)
    if data == "a hill":
        call = partial(disk_sum, radius=100)
        grid = np.exp(-(np.hypot(*np.ogrid[-500:500, -500:500]) ** 2) / 800)
        expected = answers.sums_at(grid, answers.disk(grid.shape, 100), cells)
    else:
        call = partial(disk_mean, radius=100, decay=lambda d: np.exp(-d))
        grid = np.where(hills(noise.shape, (9, 9), rng) < 0.5, np.nan, noise)
        weights = answers.disk(grid.shape, 100, call.keywords["decay"])
        totals = answers.sums_at(~np.isnan(grid), weights, cells)
        expected = answers.sums_at(grid, weights, cells) / np.where(totals, totals, np.nan)

    def agree(ours, _):
        found = [ours[cell] for cell in cells]
        return np.allclose(found, expected, rtol=3e-9, atol=0, equal_nan=True)

    rivals = {"random data": partial(call, noise)}
    race("sums over many decades", partial(call, grid), rivals, agree, at_most=40)


@sweep(small, **SOME)
def time_sparse_raster(race, rng, shape, radius):
    """Islands in a sea of nodata, with a tenth of the land settled."""
    grid = rng.lognormal(0, 3, shape) * (rng.random(shape) < 0.1)
    grid[hills(shape, (9, 9), rng) < 0.5] = np.nan
    ours = partial(disk_sum, grid, radius)
    rivals = peers(np.nan_to_num(grid), radius)
    race("disk_sum, sparse with nodata", ours, rivals, close, at_least=2)


@sweep(
    small, shape=[(250, 250), (2003, 1499)], radius=[1.5, 6, 100], dtype=["f4", "u1", "i4", "i8"]
)
def time_other_dtypes(race, rng, shape, radius, dtype):
    grid = rng.integers(256, size=shape).astype(dtype)
    ours = partial(disk_sum, grid, radius)
    rivals = {"float64": partial(disk_sum, 1.0 * grid.astype("f8"), radius)}
    race("disk_sum, float32 and integers", ours, rivals, np.array_equal, at_most=1.3)


@sweep(small, **SOME, missing=[0, 0.1])
def time_disk_mean(race, rng, shape, radius, missing):
    grid = np.where(rng.random(shape) < missing, np.nan, rng.random(shape))

    def agree(means, sums):
        return close(means * disk_sum(~np.isnan(grid), radius), np.nan_to_num(sums))

    ours = partial(disk_mean, grid, radius)
    rivals = {"disk_sum": partial(disk_sum, grid, radius)}
    race("disk_mean", ours, rivals, agree, at_most=2.5)


@sweep(small, **SOME)
def time_best_sites(race, rng, shape, radius):
    grid = rng.random(shape)

    def agree(sites, sums):
        return len(sites) > 0 and answers.are_best_sites(sites, sums, 2 * radius)

    ours = partial(best_sites, grid, radius, 100)
    rivals = {"disk_sum": partial(disk_sum, grid, radius)}
    race("best_sites, count 100", ours, rivals, agree, at_most=2.5)


@sweep(lambda radius: False, radius=[1.5, 6, 30, 100, 500])
def time_scaling(race, rng, radius):
    large = rng.random((7906, 7906))
    part = large[:2500, :2500].copy()

    def agree(ours, theirs):
        return close(ours[:2000, :2000], theirs[:2000, :2000])

    ours = partial(disk_sum, large, radius)
    rivals = {"2500×2500": partial(disk_sum, part, radius)}
    race("disk_sum, per cell at ten times the cells", ours, rivals, agree, at_most=1.3, scale=10)
