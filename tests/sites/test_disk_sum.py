import math

import numpy as np
import plain
import pytest
from grids import KINDS, assert_local, sparse
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from fastgrid import blur, cover, disk_mean, disk_sum
from fastgrid._convolve import blocks
from fastgrid._convolve.stencil import DiskStencil
from fastgrid._fft.schedule import next_fast_length
from fastgrid._runtime.buffer import Buffer


def check(grid, radius, **options):
    total, magnitudes, weights = plain.sums(grid, plain.disk(np.shape(grid), radius, **options))
    assert_local(disk_sum(grid, radius, **options), total, magnitudes)
    with np.errstate(invalid="ignore"):
        assert_local(disk_mean(grid, radius, **options), total / weights, magnitudes / weights)


@pytest.mark.parametrize(
    ("grid", "radius", "expected"),
    [
        ([[nan, 2, 0, 0, 4]], 1.2, [[1, 2, 1, 2, 4]]),
        (np.ma.masked_equal([[-9999, 2, 0, 0, 4]], -9999), 1.2, [[1, 2, 1, 2, 4]]),
        ([[7, 0, 0, 0, 0, 0, 0]], 1.2, [[7, 3.5, 0, 0, 0, 0, 0]]),
        ([[1e20, 0, 0, 0, 2, 0, 0]], 1.2, [[1e20, 5e19, 0, 1, 2, 1, 0]]),
        (np.full((1, 3), 200, np.uint8), 1.2, [[300, 400, 300]]),
        ([[1, 2, 3]], 1e9, [[3, 4, 13 / 3]]),
        ([[1, 2, 3]], math.inf, [[3, 4, 13 / 3]]),
        ([[1, nan, 3]], 0, [[0, 0, 0]]),
        ([[1, nan, 3]], 1, [[1, nan, 3]]),
        ([[0, 0], [0, 2]], math.sqrt(2), [[0, 1], [1, 2]]),
    ],
)
def test_known_sums(level, grid, radius, expected):
    assert_allclose(disk_sum(grid, radius), expected, rtol=1e-15)


@pytest.mark.parametrize("row", [[nan, 2, 0, 0, 4], [7, 0], [1e20, *[0] * 30, 2], [200] * 3])
def test_known_faults_inside_a_transform(level, row):
    grid = np.zeros((90, 130))
    grid[40, 50 : 50 + len(row)] = row
    check(grid, 12)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", ">f8"])
@pytest.mark.parametrize("spike", [0, 1e15])
def test_whole_numbers_are_summed_exactly(level, dtype, spike, rng):
    grid = rng.integers(200, size=(150, 170)).astype(dtype)
    grid[0, 0] = spike if grid.itemsize > 1 else 0
    expected = plain.sums(grid, plain.disk(grid.shape, 10, "uniform"))[0]
    assert_array_equal(disk_sum(grid, 10, decay="uniform")[10:], expected[10:])


@pytest.mark.parametrize("radius", [1.5, 3.5, 10])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_mean_stays_in_the_range_of_the_data(level, radius, missing, rng):
    grid = np.where(np.arange(203) < 100, 0.1, 0.7) * np.ones((90, 1))
    assert 0.1 <= blur(grid, int(radius)).min() <= blur(grid, int(radius)).max() <= 0.7
    grid[rng.random(grid.shape) < missing] = nan
    assert 0.1 <= np.nanmin(disk_mean(grid, radius)) <= np.nanmax(disk_mean(grid, radius)) <= 0.7


@pytest.mark.parametrize("width", [3, 12])
@pytest.mark.parametrize("workers", [1, 3])
def test_values_and_weights_that_span_many_decades(level, width, workers, rng):
    rows, cols = np.indices((130, 150))
    hill = np.exp(-((rows - 40) ** 2 + (cols - 30) ** 2) / (2.0 * width**2))
    holes = np.where((cols < 20) | (rng.random(cols.shape) < 1e-3), 1 + hill, nan)
    for grid, decay in (hill, "inverse"), (holes, lambda d: np.exp(-d * 3 / width)):
        total, magnitudes, weights = plain.sums(grid, plain.disk(grid.shape, 33, decay))
        assert_local(disk_sum(grid, 33, decay=decay, workers=workers), total, magnitudes + 1e-290)
        with np.errstate(invalid="ignore"):
            means = disk_mean(grid, 33, decay=decay, workers=workers)
            assert_local(means, total / weights, (magnitudes + 1e-290) / weights)


def test_a_wide_disk_on_a_tall_hill(rng):
    """Here direct sums are dear enough for layers of values, and of weights, to run."""
    rows, cols = np.indices((700, 700))
    distances = np.hypot(rows[:401, :401] - 200, cols[:401, :401] - 200)
    for grid, decay in [
        (np.exp(-((rows - 99) ** 2 + (cols - 99) ** 2) / 4000.0), lambda d: 1 / (1 + d)),
        (1.0 * (rows < 300) * rng.random(rows.shape), lambda d: np.exp(-d / 4)),
    ]:
        sums, padded = disk_sum(grid, 200, decay=decay), np.pad(grid, 200)
        weights = decay(distances) * (distances < 200)
        for row, col in rng.integers(700, size=(150, 2)):
            expected = (padded[row : row + 401, col : col + 401] * weights).sum()
            assert abs(sums[row, col] - expected) <= 1e-9 * expected


def test_a_radius_is_not_cut_to_an_integer():
    assert disk_sum(np.ones((9, 9)), 2.9, decay="uniform")[4, 4] == 25


def test_the_rim_is_left_out_in_any_unit():
    for size in 0.1, 0.3, 30, 1 / 3, 1e-200:
        assert disk_sum(np.ones((11, 11)), 5 * size, decay="uniform", cell_size=size)[5, 5] == 69


@pytest.mark.parametrize("size", [1, 0.1, 1 / 3, 1e-200, 1e200])
@pytest.mark.parametrize(("cells", "inside"), [(5, 69), (5 + 2e-14, 81), (math.sqrt(2), 5)])
def test_an_existing_site_has_the_same_rim(size, cells, inside):
    grid, radius = np.ones((11, 11)), cells * size
    assert disk_sum(grid, radius, decay="uniform", cell_size=size)[5, 5] == inside
    assert cover(grid, radius, 0, existing=[(5, 5)], cell_size=size).before == inside


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("radius", [1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 14])
def test_several_tiles(level, kind, radius, rng):
    check(kind((83, 531) if radius < 7 else (301, 277), rng), radius)


@pytest.mark.parametrize("kind", KINDS)
def test_small_shapes_and_any_radius(level, kind, rng):
    for _ in range(25):
        shape = tuple(rng.integers(1, rng.choice([4, 20, 40], size=2)))
        check(kind(shape, rng), rng.choice([3, 12, 60]) * rng.random())


def test_a_reach_beyond_one_word_of_bits(level, rng):
    check(sparse((7, 900), rng), 150)
    check(sparse((900, 5), rng), 150)


@pytest.mark.parametrize(("unit", "largest_odd"), [(8, 25), (16, 15), (16, 10**9)])
def test_the_next_fast_length(unit, largest_odd):
    odds = [3**i * 5**j for i in range(7) for j in range(5) if 3**i * 5**j <= largest_odd]
    lengths = [unit * odd * 2**k for odd in odds for k in range(11)]
    for least in range(1, 4000):
        expected = min(length for length in lengths if length >= least)
        assert next_fast_length(least, unit, largest_odd) == expected


def test_every_transform_length(level, rng):
    """A lone tile's length follows the grid, so this meets each radix in each position."""
    for side in range(9, 1100, 23):
        for shape in (side, 3), (3, side):
            grid = rng.random(shape)
            weights = np.arange(side)
            disk = 1 / (1 + np.hypot(abs(weights[:, None] - weights), np.arange(3)[:, None, None]))
            lines = grid if shape[0] == 3 else grid.T
            expected = [sum(disk[abs(i - k)] @ lines[k] for k in range(3)) for i in range(3)]
            found = disk_sum(grid, 1e9)
            assert_allclose(found if shape[0] == 3 else found.T, expected, rtol=1e-13)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("may_slide", [True, False])
def test_each_method_on_a_window(level, kind, may_slide, rng):
    grid, out = kind((70, 90), rng), np.empty((40, 31))
    disk = DiskStencil(grid.shape, 4.2)
    disk.weigh("inverse")
    window = 2, 50, 40, 31
    blocks.float64.write(Buffer(grid), disk, Buffer(out), False, 2, window, may_slide=may_slide)
    total, magnitudes, _ = plain.sums(grid, plain.disk(grid.shape, 4.2))
    assert_local(out, total[2:42, 50:81], magnitudes[2:42, 50:81])


@pytest.mark.parametrize(
    "decay", [*plain.DECAYS, lambda d: np.exp(-d), lambda d: 1.0 * (d > 40), lambda d: 0]
)
@pytest.mark.parametrize("cell_size", [(30, 30), (10, 25), (70, 6)])
def test_decays_and_cell_sizes(decay, cell_size, rng):
    for radius in 55, 310:
        check(sparse((41, 47), rng), radius, decay=decay, cell_size=cell_size)


def test_sums_of_data_that_is_not_negative_are_not_negative(level, rng):
    assert np.nanmin(disk_sum(sparse((400, 500), rng), 9)) == 0


@pytest.mark.parametrize("dtype", [*"?bhilBHILefdg", ">f8", ">i2"])
def test_every_dtype_and_layout(level, dtype, rng, monkeypatch):
    monkeypatch.setattr(blocks, "SIDE", 16)
    grid = rng.integers(0 if np.dtype(dtype).kind == "u" else -100, 100, (37, 70)).astype(dtype)
    grid.flags.writeable = False
    unaligned = np.frombuffer(b"." + grid.tobytes(), dtype, offset=1).reshape(grid.shape)
    masked = np.ma.array(grid, mask=rng.random(grid.shape) < 0.8)
    for view in grid, grid.T, grid[::-1, ::-2], unaligned, masked, masked.T:
        check(view, 2.5)
    check(masked, 8)


def test_any_non_zero_byte_is_true():
    assert disk_sum(np.full((1, 1), 255, np.uint8).view(bool), 1) == 1


def test_a_memory_map(tmp_path, rng):
    np.save(tmp_path / "grid.npy", sparse((50, 60), rng).astype(np.float32))
    check(np.load(tmp_path / "grid.npy", mmap_mode="r"), 9)


@pytest.mark.parametrize("function", [disk_sum, disk_mean])
@pytest.mark.parametrize("radius", [2, 20, 400])
def test_the_result_does_not_depend_on_workers(level, function, radius, rng):
    grid = sparse((610, 700), rng)
    alone = function(grid, radius, workers=1)
    for workers in 2, 3, 7:
        assert_array_equal(function(grid, radius, workers=workers), alone)


@pytest.mark.parametrize("radius", [0, 2, 20])
def test_infinity_is_an_error_unless_it_is_masked(level, radius):
    grid = np.ones((40, 41))
    grid[-1, -1] = -np.inf
    with pytest.raises(ValueError, match="grid holds infinity"):
        disk_sum(grid, radius)
    check(np.ma.masked_invalid(grid), radius)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"grid": [1, 2]}, ValueError, "grid must have 2 dimensions"),
        ({"grid": [[1, 2], [3]]}, ValueError, "grid is not a rectangular"),
        ({"grid": [[]]}, ValueError, "grid has no cells"),
        ({"grid": [[1j]]}, TypeError, "grid must hold real"),
        ({"grid": [["1"]]}, TypeError, "grid must hold real"),
        ({"radius": -1}, ValueError, "radius must be 0 or more"),
        ({"radius": nan}, ValueError, "radius must be 0 or more"),
        ({"radius": "2"}, TypeError, "radius must be a real"),
        ({"decay": "cubic"}, ValueError, "decay must be"),
        ({"decay": lambda d: d - 1}, ValueError, "decay must return finite"),
        ({"decay": lambda d: d[:1]}, ValueError, "one real weight for each"),
        ({"cell_size": 0}, ValueError, "cell_size must be finite"),
        ({"cell_size": (1, math.inf)}, ValueError, "cell_size must be finite"),
        ({"cell_size": (1, 2, 3)}, ValueError, "cell_size must be a number or"),
        ({"workers": 0}, ValueError, "workers must be 1 or more"),
    ],
)
def test_bad_arguments(arguments, error, words):
    with pytest.raises(error, match=words):
        disk_sum(**{"grid": np.ones((3, 3)), "radius": 2} | arguments)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_wide_integers_round_as_numpy_rounds_them(level, dtype, rng):
    limits = np.iinfo(dtype)
    grid = (
        rng.integers(limits.min, limits.max, (64, 50), dtype) >> np.arange(64, dtype=dtype)[:, None]
    )
    grid[0, :2] = limits.min, limits.max
    assert np.array_equal(disk_sum(grid, 1), grid.astype(float))


@pytest.mark.parametrize("radius", [2, 20])
def test_a_sum_beyond_float64_has_no_mean(level, radius):
    grid = np.full((30, 30), 1e308)
    assert np.isposinf(disk_sum(grid, radius)).all()
    with pytest.raises(ValueError, match="too large"):
        disk_mean(grid, radius)
