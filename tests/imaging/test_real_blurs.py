"""Blurs of lenses and cameras, on crops of generated scenes."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scenes import FRAME, photograph, psnr, scene
from scipy import ndimage

from fastgrid import Defocus, Gaussian, Motion, blur, find_blur, restore
from fastgrid._imaging.diamond import kernel_of
from fastgrid._imaging.restore import tiles
from fastgrid._imaging.restore.picture import prepare

LOPSIDED = np.array(
    [[0, 0, 0, 5, 1, 0], [0, 0, 2, 0, 0, 3], [4, 1, 0, 0, 0, 0], [0, 6, 0, 0, 0, 0]]
)


def test_kernels_follow_their_definitions():
    fine = np.hypot(*np.ogrid[-3.495:3.5:0.01, -3.495:3.5:0.01]) < 2.7
    assert_allclose(
        Defocus(2.7).kernel(), fine.reshape(7, 100, 7, 100).sum((1, 3)) / fine.sum(), atol=1e-4
    )
    assert Defocus(0.4).kernel().tolist() == [[1]]
    assert_allclose(
        Gaussian(1.5).kernel(), ndimage.gaussian_filter(np.pad([[1.0]], 6), 1.5, mode="constant")
    )
    assert_allclose(Motion(4, 0).kernel(), np.array([[1, 2, 2, 2, 1]]) / 8)
    assert_allclose(Motion(4, 90).kernel(), Motion(4, 180).kernel().T)
    rising = Motion(9, 45).kernel()
    assert rising[1, -2] > 0 == rising[1, 1] and rising.sum() == pytest.approx(1)


@pytest.mark.parametrize("psf", [Defocus(4.3), Gaussian(1.6), Motion(13, 25), 7 * LOPSIDED])
def test_a_known_blur_is_undone_to_the_border(level, psf):
    blurred = photograph(psf)
    restored = restore(blurred, psf=psf)
    assert psnr(restored) > psnr(blurred) + 3
    assert psnr(restored, part=np.s_[:4]) > psnr(blurred, part=np.s_[:4]) + 1.5


def test_more_bits_are_never_worse():
    crop = blur(scene(), 3)[FRAME]
    scores = [psnr(restore(np.round(crop * gain), 3), gain) for gain in (1, 16, 257)]
    assert psnr(crop) + 6 < scores[0] < scores[1] < scores[2]


@pytest.mark.parametrize("psf", [Motion(11, 30), Gaussian(1.5)])
def test_data_with_no_noise_spread_no_ghosts_of_the_border(psf):
    rounded, exact = (psnr(restore(photograph(psf, 0, k), psf=psf), k) for k in (1, 1e5))
    assert exact > rounded


@pytest.mark.parametrize("distance", [1, 3, 6, 30])
def test_a_crop_is_not_taken_for_the_output_of_blur(distance):
    crop = blur(scene(), distance)[FRAME].round()
    kernel = kernel_of((99, 99), distance)
    assert psnr(restore(crop, distance)) == psnr(restore(crop, psf=kernel))


@pytest.mark.parametrize("distance", [35, 45])
def test_the_output_of_a_wide_blur_is_not_taken_for_a_crop(distance):
    sharp = np.kron(scene()[:64, :64], np.ones((4, 4)))
    blurred = blur(sharp, distance).round()
    as_crop = restore(blurred, psf=kernel_of(sharp.shape, distance), noise=1e-9)
    assert np.std(restore(blurred, distance) - sharp) < 0.95 * np.std(as_crop - sharp)


def test_an_enlarged_picture_is_no_jpeg():
    enlarged = blur(np.kron(scene()[:100, :100], np.ones((2, 2))), 1).round()
    assert prepare(enlarged, None).noise.jpeg == 0


def test_faint_outliers_do_not_pass_for_noise(rng):
    psf = Motion(7, 20)
    blurred = photograph(psf)
    clean = psnr(restore(blurred, psf=psf))
    places = rng.integers(blurred.size, size=30)
    blurred.flat[places] = np.where(blurred.flat[places] < 128, 0, 255)
    assert psnr(restore(blurred, psf=psf)) > clean - 0.3


def test_a_blur_is_found_under_strong_noise():
    found = find_blur(photograph(Motion(12, 40), noise=3, gain=0.1))
    assert (found.length, found.angle) == pytest.approx((12, 40), rel=0.1)
    assert find_blur(photograph(np.ones((1, 1)), noise=3, gain=0.1)) is None


CHARTS = {
    "step": lambda row, col: 100 * (col > 50),
    "bars": lambda row, col: row // 16 % 2 * 200,
    "slant": lambda row, col: 200 * (col > row),
    "ramp": lambda row, col: (row + col) / 4,
}


@pytest.mark.parametrize("chart", CHARTS)
@pytest.mark.parametrize("psf", [Gaussian(2), Gaussian(3), Motion(15, 30), Defocus(4)])
def test_the_rounding_of_a_clean_chart_is_not_sharpened(chart, psf):
    sharp = 1.0 * CHARTS[chart](*np.indices((128, 128)))
    blurred = ndimage.convolve(sharp, psf.kernel(), mode="nearest").round()
    assert np.std(restore(blurred, psf=psf) - sharp) < np.std(blurred - sharp) + 0.1


@pytest.mark.parametrize(("down", "across"), [(0.25, 0.25), (0, 0.5), (0.5, 0.25), (0.02, 0.03)])
def test_a_rounded_gradient_is_left_as_it_is(down, across):
    rows, cols = np.indices((128, 128))
    ramp = down * rows + across * cols
    for distance in 8, 12:
        blurred = blur(ramp, distance).round()
        assert_array_equal(restore(blurred, distance), blurred)
    for psf in Defocus(6), Motion(15, 30):  # These leave an endless ramp as it was.
        assert_array_equal(restore(ramp.round(), psf=psf), ramp.round())


def test_a_gradient_is_known_as_rounded_on_any_scale():
    blurred = blur(np.indices((128, 128)).sum(axis=0) / 4, 8).round() / 255
    assert_array_equal(restore(blurred, 8), blurred)


def test_a_gradient_in_tiles_or_with_a_hole_does_not_contradict_its_blur(monkeypatch):
    blurred = blur(np.indices((200, 200)).sum(axis=0) / 8, 8).round()
    holed = blurred.copy()
    holed[90, 70] = np.nan
    assert_allclose(restore(holed, 8), blurred, atol=1)
    monkeypatch.setattr(tiles, "SIDE", 100)
    monkeypatch.setattr(tiles, "KERNEL_WIDTHS", 4)
    assert_allclose(restore(blurred + 0.1, psf=Defocus(6)), blurred + 0.1)


def test_the_exact_blur_of_two_tones_is_no_rounded_gradient():
    sharp = 200.0 * (np.indices((128, 128))[1] // 32 % 2)
    blurred = blur(sharp, 1)[1:-1]
    assert np.std(restore(blurred, 1) - sharp[1:-1]) < np.std(blurred - sharp[1:-1])


@pytest.mark.parametrize(
    ("gaps", "gain"), [(np.s_[::2], 4), (np.s_[:, ::2], 4), (np.s_[:255, :255], -3.5)]
)
def test_pixels_among_missing_ones_are_not_stuck(level, gaps, gain):
    """The last leaves a strip one pixel wide, which tells too little to be sharpened."""
    blurred = photograph(Defocus(3))
    blurred[gaps] = np.nan
    assert (prepare(blurred, Defocus(3).kernel()).missing == np.isnan(blurred)).all()
    known = ~np.isnan(blurred)
    restored = restore(blurred, psf=Defocus(3), noise=1)
    assert np.isfinite(restored).all()
    assert psnr(restored, part=known) > psnr(blurred, part=known) + gain


def test_the_edges_of_blur_itself_are_known_in_every_tile(monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 130)
    exact = blur(scene()[FRAME], 2)
    assert psnr(restore(exact, 2)) > psnr(restore(exact.round(), 2)) > psnr(exact) + 8


def test_flaws_do_only_local_harm(rng):
    psf = Defocus(3)
    blurred = photograph(psf, 4, 16)
    clean = psnr(restore(blurred, psf=psf), 16)
    stuck = blurred.astype("u2")
    stuck[[0, 50, 200], [9, 60, 255]] = 65535
    assert psnr(restore(stuck, psf=psf), 16) > clean - 0.3
    holes = rng.random(blurred.shape) < 0.02
    for holed in np.where(holes, np.nan, blurred), np.ma.array(stuck, mask=holes):
        assert psnr(restore(holed, psf=psf), 16) > clean - 0.5
    dark = ndimage.maximum_filter(scene(), 9)[FRAME] < 200
    clipped = photograph(psf).clip(0, 200)
    assert psnr(restore(clipped, psf=psf), part=dark) > psnr(clipped, part=dark) + 3


def as_jpeg(picture, quality):
    file = io.BytesIO()
    Image.fromarray(picture.astype("u1")).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("psf", [Defocus(4), Gaussian(2), Motion(11, 30)])
def test_jpeg_errors_are_not_sharpened(psf):
    jpeg = as_jpeg(photograph(psf), 50)
    assert psnr(restore(jpeg, psf=psf)) > psnr(jpeg) + 1


def test_streaks_in_a_jpeg_are_no_detail_of_a_wide_blur(rng):
    streaks = ndimage.uniform_filter1d(rng.normal(0, 6, (256, 256)), 9)
    jpeg = as_jpeg(photograph(Defocus(14)) + streaks, 75)
    assert psnr(restore(jpeg, psf=Defocus(14), noise=0.1)) > psnr(jpeg) + 1


def test_tiles_have_no_seams_and_large_holes_are_filled(monkeypatch):
    blurred = photograph(Defocus(2.5))
    whole = restore(blurred, psf=Defocus(2.5))
    monkeypatch.setattr(tiles, "SIDE", 90)
    assert psnr(restore(blurred, psf=Defocus(2.5))) > psnr(whole) - 0.2
    blurred[:140, :140] = np.nan
    holed = restore(blurred, psf=Defocus(2.5))
    outside = ~np.isnan(blurred)
    assert psnr(holed, part=outside) > psnr(whole, part=outside) - 0.5
    assert whole.min() - 10 < holed[~outside].min() and holed[~outside].max() < whole.max() + 10


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"psf": np.ones((0, 3))}, "no cells"),
        ({"psf": [[1, np.nan]]}, "finite"),
        ({"psf": [[1, -1]]}, "more than 0"),
        ({"psf": np.ones((10, 1))}, "larger than the picture"),
        ({"psf": Defocus(1e9)}, "larger than the picture"),
        ({"psf": [[1]], "distance": 1}, "not both"),
        ({"blurred": [[1, np.inf]], "distance": 1}, "infinity"),
        ({"blurred": [[np.nan]], "distance": 1}, "no pixel with data"),
        ({"distance": 1.5}, "whole number"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(ValueError, match=words):
        restore(**{"blurred": np.ones((9, 9))} | arguments)


@pytest.mark.parametrize("size", [0, -1, np.nan, np.inf])
def test_bad_sizes(size):
    for kind, rest in (Defocus, ()), (Gaussian, ()), (Motion, (0,)):
        with pytest.raises(ValueError, match="must be finite and above 0"):
            kind(size, *rest)
