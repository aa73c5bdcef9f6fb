"""What a picture holds besides its blurred scene does only local harm."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw
from scenes import FRAME, photograph, psnr, scene, shake
from scipy import ndimage, signal

from fastgrid import Defocus, Gaussian, Motion, restore
from fastgrid._imaging.restore.frames import inside_frame


@pytest.mark.parametrize(
    ("shade", "width", "sides"), [(0, 2, 1), (0, 40, 1), (255, 2, 2), (255, 25, 2)]
)
def test_bars_and_frames_are_left_alone(shade, width, sides):
    blurred = photograph(Defocus(4))
    inside = np.s_[width:-width, width:-width][:sides]
    framed = np.full_like(blurred, shade)
    framed[inside] = blurred[inside]
    restored = restore(framed, psf=Defocus(4))
    clean = restore(blurred, psf=Defocus(4))
    assert psnr(restored, part=inside) > psnr(clean, part=inside) - 0.5
    restored[inside] = shade
    assert_array_equal(restored, shade)


@pytest.mark.parametrize("psf", [Defocus(4), Motion(15, 30), shake()])
@pytest.mark.parametrize("shade", [0, 255])
def test_a_time_stamp_does_only_local_harm(psf, shade):
    blurred = photograph(psf)
    picture = Image.fromarray(blurred.astype("u1"))
    ImageDraw.Draw(picture).text((130, 225), "2027/01/08", fill=shade, font_size=20)
    stamped = np.asarray(picture)
    stamp = stamped != blurred
    far = ~ndimage.binary_dilation(stamp, iterations=24)
    restored = restore(stamped, psf=psf)
    assert psnr(restored, part=far) > psnr(restore(blurred, psf=psf), part=far) - 1
    assert np.median(abs(restored - stamped)[stamp]) < 1


def test_a_bright_disc_on_a_dark_sky_is_no_frame(rng):
    sky = rng.normal(20, 1, (1, 120, 120))
    sky[0, 40:49, 50:59] = 1e5
    assert sky[inside_frame(sky)].shape == sky.shape


def richardson_lucy(blurred, kernel, steps):
    estimate = np.ones_like(blurred)
    for _ in range(steps):
        ratio = blurred / signal.convolve(estimate, kernel, "same")
        estimate *= signal.correlate(ratio, kernel, "same")
    return estimate


@pytest.mark.parametrize("psf", [Gaussian(1.5), Defocus(3)])
@pytest.mark.parametrize("is_photons", [False, True])
def test_a_bright_star_hides_no_faint_one_and_digs_no_hole(psf, is_photons, rng):
    kernel = psf.kernel()
    faint = tuple(np.mgrid[20:240:26, 20:240:26].reshape(2, -1))
    peaks = []
    for brightest in 0, 60_000:
        stars = np.zeros((280, 280))
        stars[faint] = 200
        stars[258, 258] = brightest
        light = signal.convolve(stars / kernel.max(), kernel, "same") + 100
        blurred = 1.0 * rng.poisson(light) if is_photons else rng.normal(light, 10)
        restored = restore(blurred, psf=psf)
        assert restored.min() > 100 - 50
        assert (restored[faint] > blurred[faint]).all()
        peaks.append(np.median(restored[faint]))
    assert restored[258, 258] > 3 * 60_000
    assert peaks[1] == pytest.approx(peaks[0], rel=0.1)
    assert peaks[1] > np.median(richardson_lucy(blurred, kernel, 20)[faint])


@pytest.mark.parametrize("psf", [Defocus(4), Gaussian(2), Motion(15, 30)])
@pytest.mark.parametrize("left", [0, 70])
def test_a_bright_object_across_the_border_is_restored(psf, left, rng):
    kernel = psf.kernel()
    down, across = np.array(kernel.shape) // 2
    light = np.full((160, 160), 40.0)
    light[: down + 8, left : left + across + 8] = 220
    blurred = rng.normal(signal.convolve(light, kernel, "valid"), 1.5).round()
    sharp = light[down:-down, across:-across]
    error = np.linalg.norm(restore(blurred, psf=psf) - sharp)
    assert error < 0.75 * np.linalg.norm(blurred - sharp)


@pytest.mark.parametrize("psf", [Defocus(4), Motion(15, 30)])
def test_a_strip_of_land_under_a_blank_sky_is_restored(psf, rng):
    horizon = scene().copy()
    horizon[:-48] = 200
    blurred = rng.normal(signal.fftconvolve(horizon, psf.kernel(), "same")[FRAME], 1).round()
    land = np.s_[-16:]
    assert psnr(restore(blurred, psf=psf), part=land) > psnr(blurred, part=land) + 3


def test_an_even_kernel_is_centred_as_scipy_does():
    kernel = np.outer([1, 3, 2, 1], [1, 2, 4, 1])
    blurred = photograph(kernel)
    assert psnr(restore(blurred, psf=kernel)) > psnr(blurred) + 5


def test_a_margin_of_zeros_changes_nothing():
    blurred = photograph(shake(9))
    assert_array_equal(restore(blurred, psf=np.pad(shake(9), 200)), restore(blurred, psf=shake(9)))


def test_progress_rises_to_one():
    shares = []
    restore([photograph(Defocus(2))] * 3, psf=Defocus(2), channel_axis=0, progress=shares.append)
    assert shares == pytest.approx([1 / 3, 2 / 3, 1])
