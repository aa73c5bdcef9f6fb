import numpy as np
import plain
import pytest
from grids import dense, signed, sparse, spiked

from fastgrid import Site, best_site, best_sites, disk_sum
from fastgrid._convolve import blocks
from fastgrid._sites.plane import in_memory


def constant(shape, rng):
    return np.full(shape, 0.1)


def few_values(shape, rng):
    return 1.0 * (rng.random(shape) < 0.003)


def negative(shape, rng):
    return -few_values(shape, rng)


def plateau_with_a_pit(shape, rng):
    grid = np.ones(shape)
    grid[-1, 0] = -1e7
    return grid


def level_in_float32(shape, rng):
    return 1 + 1e-8 * rng.random(shape)


def near_ties(shape, rng):
    """A few peaks, which float32 puts in the wrong order."""
    return few_values(shape, rng) * (1 + 1e-7 * rng.random(shape))


def beyond_float32(shape, rng):
    return 10.0 ** rng.choice([-60, -41, 37, 60]) * signed(shape, rng)


KINDS = [dense, signed, sparse, spiked, constant, few_values, negative, plateau_with_a_pit]
KINDS += [level_in_float32, near_ties, beyond_float32]


def check(grid, radius, count, given=None, **options):
    expected = plain.best_sites(grid, radius, count, **options)
    found = best_sites(grid if given is None else given, radius, count, **options)
    assert [site[:2] for site in found] == [site[:2] for site in expected]
    assert [site.value for site in found] == pytest.approx([site[2] for site in expected], 1e-12)


def test_a_tie_goes_to_the_first_cell(level):
    assert best_site(np.ones((8, 8)), 1.2) == Site(1, 1, 3.0)
    assert best_site(np.ones((700, 900)), 100, decay="uniform") == Site(99, 99, 31397.0)


@pytest.mark.parametrize("step", [1, 0.1, 1e-40])
def test_a_tie_holds_where_the_maximum_is_zero(level, step):
    grid = np.tile([-step, step], (20, 10))
    assert best_site(grid, 1e9, decay="uniform") == Site(0, 0, 0)


@pytest.mark.parametrize("kind", KINDS)
def test_ties_go_by_rows_whatever_the_layout(kind, rng):
    check(np.asfortranarray(kind((90, 600), rng)), 3, 12, cell_size=(1, 1.5))
    check(np.asfortranarray(kind((150, 130), rng)), 9, 12, spacing=5)
    check(kind((3, 900), rng), 70, 5, allowed=rng.random((3, 900)) < 0.7)


@pytest.mark.parametrize("kind", KINDS)
def test_many_sites_across_blocks(kind, rng, monkeypatch):
    monkeypatch.setattr(blocks, "SIDE", 8)
    grid = kind((60, 70), rng)
    for spacing in 0, 3.5, 9:
        check(grid, 2, 300, grid.astype(">f8"), spacing=spacing)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("radius", [0, 1.5, 4, 9])
def test_against_the_definition(level, kind, radius, rng):
    grid = kind((150, 560), rng)
    check(grid, radius, 1)
    check(grid, radius, 12)
    check(grid, radius, 12, spacing=5, allowed=rng.random(grid.shape) < 0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_small_grids_until_no_site_fits(level, kind, rng):
    for _ in range(10):
        grid = kind(tuple(rng.integers(1, 14, size=2)), rng)
        check(grid, 9 * rng.random(), 999, spacing=rng.choice([0, 2, 4.5, 1e9]), cell_size=(1, 1.5))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("radius", [1.5, 8])
def test_blocks_give_the_same_sites(kind, radius, rng, monkeypatch):
    monkeypatch.setattr(blocks, "SIDE", 16)
    grid = kind((70, 110), rng)
    allowed = rng.random(grid.shape) < 0.5
    check(grid, radius, 15, grid.astype(">f8"))
    check(grid, radius, 15, grid.astype(">f8"), spacing=31, allowed=allowed)


@pytest.mark.parametrize("radius", [2, 9])
@pytest.mark.parametrize("scale", [1e-300, 1e-46, 1e-39, 1e-20, 1e20, 1e37, 1e39, 1e300])
def test_the_scale_moves_no_site(level, radius, scale, rng):
    grid = rng.random((90, 70))
    expected = [site[:2] for site in plain.best_sites(grid, radius, 5, decay="uniform")]
    for cells, weight in (scale * grid, 1), (grid, scale), (grid / scale, scale):
        sites = best_sites(cells, radius, 5, decay=lambda _, weight=weight: weight)
        assert [site[:2] for site in sites] == expected


@pytest.mark.parametrize("radius", [1.5, 20])
def test_ordinary_data_need_no_float64_pass(level, radius, rng, monkeypatch):
    monkeypatch.setattr(in_memory, "float64", None)
    check(rng.random((200, 300)), radius, 10)


@pytest.mark.parametrize("pit", [0, -1e5, -1e7])
def test_the_contract_on_a_plateau(level, pit, rng):
    """Here too many cells are within round-off of each other for all to be summed directly."""
    grid = 1 + 1e-9 * rng.random((150, 160))
    grid[-1, 0] = pit
    total, magnitudes, _ = plain.sums(grid, plain.disk(grid.shape, 20))
    row, col, value = best_site(grid, 20)
    assert value == pytest.approx(total[row, col], 1e-13)
    assert (total - value <= 1e-9 * (magnitudes + magnitudes[row, col])).all()


def test_a_tie_is_measured_from_the_overall_maximum(monkeypatch):
    monkeypatch.setattr(blocks, "SIDE", 4)
    grid = np.zeros((1, 64))
    grid[0, [1, 2, 60]] = 1 - 1.4e-12, 1 - 0.7e-12, 1
    assert best_site(grid, 1).col == best_site(grid.astype(">f8"), 1).col == 2


@pytest.mark.parametrize("radius", [2, 30])
def test_a_grid_larger_than_the_cache(radius, rng):
    grid = rng.random((2700, 2800), np.float32)
    total = disk_sum(grid, radius)
    for site in best_sites(grid, radius, 150, spacing=150):
        assert np.unravel_index(total.argmax(), total.shape) == site[:2]
        assert site.value == pytest.approx(total[site[:2]], 1e-12)
        window = np.s_[
            max(site.row - 150, 0) : site.row + 150, max(site.col - 150, 0) : site.col + 150
        ]
        rows, cols = np.indices(total.shape, sparse=True)
        near = np.hypot(rows[window[0]] - site.row, cols[:, window[1]] - site.col) < 150
        total[window][near] = -np.inf


def test_a_site_stands_on_data_unless_allowed_says_otherwise():
    grid = [[5, np.nan, 5, np.nan, np.nan, np.nan]]
    assert best_site(grid, 1.5, decay="uniform") == Site(0, 0, 5)
    assert best_site(grid, 1.5, decay="uniform", allowed=np.ones((1, 6))) == Site(0, 1, 10)
    assert best_sites(grid, 1.5, 3, allowed=[[0, 0, 0, 0, 1, 1]]) == []
    assert best_sites(grid, 1.5, 0) == []


@pytest.mark.parametrize(
    ("grid", "allowed", "words"),
    [
        ([[np.nan]], None, "no cell with data"),
        ([[1]], [[0]], "no allowed cell"),
        ([[1]], [[1, 1]], "allowed has shape"),
        ([[1]], [[np.nan]], "no allowed cell"),
        ([[np.inf, 1]], None, "infinity"),
        ([[1.7e308, 1.7e308]], None, "too large"),
    ],
)
def test_errors(grid, allowed, words):
    with pytest.raises(ValueError, match=words):
        best_site(grid, 2, allowed=allowed)
