"""`restore` on generated pictures. bench/quality.py measures it on photographs."""

import tracemalloc

import numpy as np
import pytest
from scipy import fft

import fastgrid
from fastgrid._imaging.restore import holes, tiles


def shapes_picture(rows=96, cols=130):
    """Flat discs on a slope; some cross the border."""
    rng = np.random.default_rng(0)
    row, col = np.indices((rows, cols))
    picture = 60 + 40 * row / rows + 50 * col / cols
    for _ in range(14):
        inside = np.hypot(row - rng.uniform(0, rows), col - rng.uniform(0, cols)) < 14
        picture[inside] = rng.uniform(20, 235)
    return picture


def degrade(sharp, distance, noise=0.0):
    grain = np.random.default_rng(1).normal(0, noise, sharp.shape)
    return np.round(fastgrid.blur(sharp, distance) + grain)


def rms(error):
    return np.sqrt(np.mean(error**2))


def best_wiener_error(blurred, distance, sharp):
    """Wiener's filter with a mirrored border and a Laplacian penalty, tuned on the truth."""
    offsets = np.arange(-distance, distance + 1)
    diamond = np.abs(offsets)[:, None] + np.abs(offsets) <= distance
    down, across = (np.pi * np.arange(side)[:, None] / side for side in blurred.shape)
    transfer = np.cos(down * offsets) @ diamond @ np.cos(across * offsets).T / diamond.sum()
    laplacian = 4 - 2 * np.cos(down) - 2 * np.cos(across).T
    filtered = fft.dctn(blurred) * transfer
    return min(
        rms(fft.idctn(filtered / (transfer**2 + balance * laplacian**2)) - sharp)
        for balance in np.logspace(-6, 2, 33)
    )


@pytest.mark.parametrize("distance", [1, 3, 7])
@pytest.mark.parametrize("noise", [0, 3])
def test_beats_a_tuned_wiener_filter_on_edges(level, distance, noise):
    sharp = shapes_picture()
    blurred = degrade(sharp, distance, noise)
    error = rms(fastgrid.restore(blurred, distance) - sharp)
    assert error < 0.9 * best_wiener_error(blurred, distance, sharp)


@pytest.mark.parametrize("distance", [1, 3, 7])
def test_stays_near_a_tuned_wiener_filter_on_a_gaussian_field(distance):
    # No method can beat a linear filter here, so this bounds the price of adapting: 0.8 dB.
    frequency = np.hypot(*np.indices((128, 128)))
    cosines = np.random.default_rng(2).normal(size=frequency.shape) / (1 + (frequency / 8) ** 3)
    sharp = 128 + 500 * fft.idctn(cosines, norm="ortho")
    blurred = degrade(sharp, distance, 1)
    error = rms(fastgrid.restore(blurred, distance) - sharp)
    assert error < 1.1 * best_wiener_error(blurred, distance, sharp)


def test_the_border_is_restored_too():
    sharp = shapes_picture()
    blurred = degrade(sharp, 4)
    border = np.ones(sharp.shape, bool)
    border[4:-4, 4:-4] = False
    error = fastgrid.restore(blurred, 4) - sharp
    assert rms(error[border]) < 0.5 * rms((blurred - sharp)[border])


@pytest.mark.parametrize("distance", [1, 3, 7])
@pytest.mark.parametrize("noise", [None, 0])
def test_an_exact_blur_comes_out_better_than_a_rounded_one(distance, noise):
    sharp = shapes_picture()
    exact = fastgrid.blur(sharp, distance)
    exact_error = rms(fastgrid.restore(exact, distance, noise=noise) - sharp)
    assert exact_error < rms(fastgrid.restore(exact.round(), distance) - sharp)


@pytest.mark.parametrize("value", [100, 0, -3.5, 1e-300, 1e300])
def test_a_constant_picture_is_unchanged(value):
    np.testing.assert_array_equal(fastgrid.restore(np.full((6, 6), value), 1), value)


@pytest.mark.parametrize(
    ("scale", "offset"), [(1 / 255, 0), (257, 0), (-1, 0), (1e-300, 0), (1e300, 0), (1, 1e9)]
)
@pytest.mark.parametrize("noise", [None, 2])
def test_scale_and_offset_carry_through(scale, offset, noise):
    blurred = degrade(shapes_picture(), 2, 2)
    moved = fastgrid.restore(scale * blurred + offset, 2, noise=noise and noise * abs(scale))
    expected = fastgrid.restore(blurred, 2, noise=noise)
    np.testing.assert_allclose((moved - offset) / scale, expected, atol=0.05)


@pytest.mark.parametrize("noise", [1e-300, 1e-9, 1e-6])
@pytest.mark.parametrize("distance", [2, 3, 5])
def test_a_tiny_stated_noise_changes_little(distance, noise):
    blurred = degrade(shapes_picture(), distance, 2)
    plain, stated = (fastgrid.restore(blurred, distance, noise=each) for each in (None, noise))
    assert rms(stated - plain) < 0.5


def test_stated_noise_is_a_floor():
    sharp = shapes_picture()
    blurred = degrade(sharp, 2, 2)
    estimated, too_low, right, too_high = (
        fastgrid.restore(blurred, 2, noise=noise) for noise in (None, 0.01, 2, 20)
    )
    assert rms(too_low - sharp) == pytest.approx(rms(estimated - sharp), rel=0.1)
    assert rms(right - sharp) == pytest.approx(rms(estimated - sharp), rel=0.1)
    assert rms(np.diff(too_high)) < 0.9 * rms(np.diff(right))


def test_distance_zero_only_removes_stated_noise():
    sharp = shapes_picture()
    noisy = degrade(sharp, 0, 10)
    np.testing.assert_array_equal(fastgrid.restore(noisy, 0), noisy)
    assert rms(fastgrid.restore(noisy, 0, noise=10) - sharp) < 6


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 50), (50, 1), (2, 3), (4, 4), (13, 7)])
@pytest.mark.parametrize("distance", [1, 2, 9, 10**9])
@pytest.mark.parametrize("noise", [None, 0.3, 1e300])
def test_any_shape_gives_a_sane_picture(shape, distance, noise):
    sharp = np.random.default_rng(3).uniform(0, 255, shape)
    blurred = degrade(sharp, distance)
    restored = fastgrid.restore(blurred, distance, noise=noise)
    assert restored.shape == shape
    allowed = rms(blurred - sharp)
    if noise:  # A stated noise has the picture restored, however small it is.
        allowed = 1.3 * allowed + 1
    assert rms(restored - sharp) <= allowed
    assert abs(restored.mean() - blurred.mean()) < 8


def test_workers_do_not_change_the_result_and_the_input_is_untouched():
    blurred = degrade(shapes_picture(251, 263), 3, 1)
    blurred.flags.writeable = False
    alone = fastgrid.restore(blurred, 3, workers=1)
    np.testing.assert_array_equal(fastgrid.restore(blurred, 3, workers=3), alone)


def test_holes_are_filled_in_bands(monkeypatch):
    monkeypatch.setattr(holes, "CHUNK_PIXELS", 5000)
    ramp = np.indices((500, 601)).sum(axis=0) / 10
    holed = np.where(np.random.default_rng(0).random(ramp.shape) < 0.5, np.nan, ramp)
    fastgrid.restore(holed[:20, :20], 0)  # leaves the imports out of the count
    tracemalloc.start()
    try:
        filled = fastgrid.restore(holed, 0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.7 * filled.nbytes
    assert rms(filled - ramp) < 0.03 and abs(filled - ramp).max() < 0.5


def test_memory_follows_a_tile(monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 100)
    blurred = degrade(shapes_picture(500, 600), 3, 1)
    fastgrid.restore(blurred[:20, :20], 3)  # leaves the imports out of the count
    tracemalloc.start()
    try:
        fastgrid.restore(blurred, 3, noise=0.5, workers=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * blurred.size
