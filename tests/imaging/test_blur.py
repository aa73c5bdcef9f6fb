import numpy as np
import plain
import pytest
from grids import assert_local, spiked
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from fastgrid import NotUniqueError, blur, deblur, restore
from fastgrid._imaging.deblur import select
from fastgrid._runtime.buffer import Buffer


@pytest.mark.parametrize("distance", [0, 1, 2, 3, 6, 7, 15])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (5, 4), (150, 530)])
def test_blur_is_near_rounding(level, shape, distance, rng):
    image = rng.integers(256, size=shape, dtype=np.uint8)
    assert_allclose(blur(image, distance), plain.blur(image, distance), rtol=0, atol=1e-12)


def test_blur_beyond_the_sides_is_the_mean(rng):
    image = rng.random((30, 20))
    assert_allclose(blur(image, 10**30), image.mean())


@pytest.mark.parametrize("distance", [2, 12])
def test_blur_is_locally_accurate(level, distance, rng):
    image = spiked((120, 140), rng)
    image[30:90, 30:90] = 0
    assert_local(
        blur(image, distance), plain.blur(image, distance), plain.blur(abs(image), distance)
    )


@pytest.mark.parametrize("function", [blur, deblur, restore])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_channels_are_separate_pictures(function, axis, rng):
    planes = rng.integers(256, size=(3, 6, 7)).astype(">u2")
    found = function(np.moveaxis(planes, 0, axis), 1, channel_axis=axis)
    assert_array_equal(np.moveaxis(found, axis, 0), [function(plane, 1) for plane in planes])


@pytest.mark.parametrize("count", [2, 8, 203, 1003])
def test_a_stack_has_the_bits_of_its_images(level, count, rng):
    stack = rng.random((count, 10, 9))
    assert_array_equal(deblur(stack, 1, channel_axis=0), [deblur(image, 1) for image in stack])


def test_large_stacks_of_small_images(level, rng):
    for rows, cols, distance in (1, 3, 1), (3, 3, 1), (10, 9, 1), (10, 10, 5), (12, 12, 1):
        stack = 255 * rng.random((1003, rows, cols))
        blurred = blur(stack, distance, channel_axis=0)
        assert_allclose(deblur(blurred, distance, channel_axis=0), stack, rtol=0, atol=1e-6)


def test_two_images_with_one_blur():
    assert_array_equal(blur([[6, 5, 4], [4, 5, 6]], 1), np.full((2, 3), 5))
    with pytest.raises(NotUniqueError, match=r"2 rows by 3 columns.*restore"):
        deblur(np.full((2, 3), 5), 1)


def solves(method, rows, cols, distance, rng):
    """Whether a method accepts a shape. If it does, it must be right."""
    try:
        inverse = select.factor(method, rows, cols, distance, None)
    except NotUniqueError:
        return False
    image = 255 * rng.random((rows, cols))
    found = blur(image, distance)
    inverse.solve(Buffer(found), Buffer(found), None)
    assert_allclose(found, image, rtol=0, atol=1e-6)
    return True


def test_elimination_agrees_with_exact_rank(level, rng):
    for _ in range(60):
        rows, cols = map(int, rng.integers(1, rng.choice([4, 14, 25], size=2)))
        distance = int(rng.integers(rng.choice([5, rows + cols + 2])))
        assert solves("eliminate", rows, cols, distance, rng) == plain.is_regular(
            rows, cols, distance
        )


@pytest.mark.parametrize("largest", [12, 26, 42])
def test_every_method_agrees_with_exact_rank(largest, rng):
    for _ in range(600 // largest if largest < 40 else 4):
        rows, cols = map(int, rng.integers(max(2, largest - 16), largest, size=2))
        distance = int(rng.integers(1, 7 if largest > 40 else largest))
        regular = plain.is_regular(rows, cols, distance)
        for method in "eliminate", "frame", "dense":
            assert solves(method, rows, cols, distance, rng) == regular


@pytest.mark.parametrize(
    ("shape", "distance"), [((128, 128), 2), ((256, 256), 3), ((480, 640), 3), ((5000, 5000), 6000)]
)
def test_singular_pictures(shape, distance):
    with pytest.raises(NotUniqueError):
        deblur(np.broadcast_to(1.0, shape), distance)


@pytest.mark.parametrize(
    ("shape", "distance", "tolerance"),
    [
        ((240, 320), 5, 1e-6),
        ((200, 251), 3, 1e-6),
        ((3, 20_001), 2, 1e-6),
        ((300, 200), 0, 0),
        ((631, 835), 1, 1e-3),  # regular, but with an eigenvalue of 3e-11
    ],
)
def test_round_trips_of_pictures(shape, distance, tolerance, rng):
    image = rng.integers(256, size=shape)
    assert_allclose(deblur(blur(image, distance), distance), image, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("shape", "distance"), [((56, 59), 27), ((75, 83), 36), ((83, 75), 36)])
def test_nearly_singular_pictures(shape, distance):
    with pytest.raises(NotUniqueError, match="singular or too close to it"):
        deblur(np.ones(shape), distance)


@pytest.mark.parametrize("shape", [(2000, 1), (1, 2000)])
@pytest.mark.parametrize("method", ["eliminate", "frame", "dense"])
def test_a_single_line(shape, method, rng):
    short = [min(side, 99) for side in shape]
    assert solves(method, *short, 3, rng) and plain.is_regular(*short, 3)
    assert_allclose(deblur(np.ones(shape), 62), 1)


def test_the_size_limit():
    assert select._cheapest(1080, 1920, 5)[0] == "frame"
    with pytest.raises(ValueError, match=r"past the limit.*restore"):
        deblur(np.broadcast_to(1.0, (30_000, 40_000)), 5)


def test_the_cache_is_bounded_and_keeps_what_is_in_use(monkeypatch):
    monkeypatch.setattr(select.cache, "capacity", 100_000)
    select.cache.clear()
    first, second = (select.inverse_for(1, cols, 1, None) for cols in (3, 6))
    for cols in range(9, 300, 3):
        deblur(np.ones((1, cols)), 1)
        assert select.inverse_for(1, 3, 1, None) is first
        assert 0 < select.cache.size <= 100_000
    assert select.inverse_for(1, 6, 1, None) is not second


@pytest.mark.parametrize("function", [blur, deblur])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([[1, np.nan, 1]], 1), "holds NaN"),
        (([[1, np.inf, 1]], 1), "(image|blurred) holds infinity"),
        ((np.pad([[np.nan]], [(0, 199), (0, 250)]), 3), "holds NaN"),
        ((np.ma.masked_equal([[1, 2, 3]], 2), 1), "masked"),
        ((np.ones((3, 3, 3)), 1), "channel_axis"),
        (([[1]], -1), "distance must be 0 or more"),
        (([[1]], 1.5), "distance must be a whole number"),
    ],
)
def test_bad_arguments(function, arguments, words):
    with pytest.raises(ValueError, match=words):
        function(*arguments)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize(
    ("shape", "distance"), [((6, 6), 6), ((9, 40), 9), ((230, 251), 6), ((260, 130), 125)]
)
def test_running_sums_are_exact(dtype, axis, shape, distance, rng):
    planes = rng.integers(np.iinfo(dtype).max + 1, size=(3, *shape)).astype(dtype)
    planes[1] = np.iinfo(dtype).max
    image = np.ascontiguousarray(np.moveaxis(planes, 0, axis))
    offsets = abs(np.arange(-distance, distance + 1))
    diamond = 1.0 * (offsets[:, None] + offsets <= distance)
    counts, *sums = (
        signal.fftconvolve(each, diamond, "same").round()
        for each in (np.ones(shape), *1.0 * planes)
    )
    for workers in 1, 3:
        means = blur(image, distance, channel_axis=axis, workers=workers)
        assert np.array_equal(np.moveaxis(means, axis, 0), sums / counts)
