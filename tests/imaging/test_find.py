"""Finding a blur, and refusing a wrong one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw
from scenes import FRAME, photograph, psnr, scene, shake
from scipy import ndimage, signal

from fastgrid import Defocus, Gaussian, Motion, Shake, find_blur, restore
from fastgrid._imaging.find import shake as estimation
from fastgrid._imaging.find.patches import busiest


@pytest.mark.parametrize("psf", [Defocus(2.5), Defocus(11), Motion(8, 160), Motion(21, 62)])
def test_a_blur_is_found(psf):
    blurred = photograph(psf)
    found = find_blur(np.dstack([blurred] * 3).astype("u1"), channel_axis=-1)
    assert list(vars(found).values()) == pytest.approx(list(vars(psf).values()), rel=0.04)
    assert psnr(restore(blurred)) > psnr(restore(blurred, psf=psf)) - 0.5


def test_a_sharp_picture_has_no_blur(rng):
    for picture in scene(), rng.random((99, 99)), np.ones((99, 99)), [[1, 2]]:
        assert find_blur(picture) is None
    with pytest.raises(ValueError, match="no blur found"):
        restore(scene())


def test_a_plainly_wrong_blur_is_refused():
    blurred = photograph(Motion(9, 0))
    for wrong in {"distance": 5}, {"psf": Gaussian(4)}:
        with pytest.raises(ValueError, match=r"contradicts.*Motion\(length=[89]"):
            restore(blurred, **wrong)
        trusted = restore(blurred, **wrong, noise=1)
        assert abs(trusted.mean() - blurred.mean()) < 1 < np.std(trusted - blurred)
    for radius in 4.5, 5.5:
        assert psnr(restore(photograph(Defocus(5)), psf=Defocus(radius))) > 15


def aligned_psnr(picture):
    """A shake does not say where the scene was."""
    errors = signal.correlate(picture - picture.mean(), scene()[FRAME][9:-9, 9:-9], "valid")
    shift = 9 - np.array(np.unravel_index(errors.argmax(), errors.shape))
    moved = (ndimage.shift(picture, shift + np.array(step) / 2 - 0.5) for step in np.ndindex(3, 3))
    return max(psnr(each, part=np.s_[15:-15, 15:-15]) for each in moved)


@pytest.mark.parametrize("size", [9, 13, 17])
def test_a_shake_is_found_with_its_size(size):
    blurred = photograph(shake(size))
    found = find_blur(blurred)
    assert isinstance(found, Shake) and found.kernel().sum() == pytest.approx(1)
    assert_allclose(found.kernel().shape, size, atol=6)
    assert aligned_psnr(restore(blurred, psf=found)) > aligned_psnr(blurred) + 6


def test_a_shake_is_found_inside_a_frame_and_under_a_stamp():
    picture = Image.fromarray(photograph(shake()).astype("u1"))
    ImageDraw.Draw(picture).text((150, 235), "2027/01/08", fill=255)
    framed = np.pad(picture, 20)
    found = find_blur(framed, workers=1)
    assert found == find_blur(framed, workers=3)
    assert_allclose(found.kernel().shape, 17, atol=6)
    assert np.array_equal(restore(framed), restore(framed, psf=found))


def letters():
    page = Image.new("L", (320, 320), 235)
    for top in range(0, 320, 14):
        line = "".join(np.random.default_rng(top).choice(list("etaoinshrdlu  "), 70))
        ImageDraw.Draw(page).text((3, top), line, fill=25)
    return np.asarray(page, float)


def test_charts_and_text_have_no_blur(rng):
    blocks = np.kron(rng.integers(256, size=(25, 25)), np.ones((8, 8)))
    board = 255 * ((np.indices((200, 200)) // 25).sum(axis=0) % 2)
    for picture in blocks, board, ndimage.uniform_filter(1.0 * board, 2), letters():
        assert find_blur(picture) is None


@pytest.mark.parametrize("psf", [Defocus(3).kernel(), Gaussian(1.2).kernel(), shake(11)])
def test_a_true_blur_of_text_or_texture_is_not_refused(psf, rng):
    for sharp in letters(), rng.uniform(0, 255, (200, 200)):
        blurred = np.round(ndimage.convolve(sharp, psf) + rng.normal(0, 1, sharp.shape))
        assert np.std(restore(blurred, psf=psf) - sharp) < 0.95 * np.std(blurred - sharp)


@pytest.mark.parametrize("psf", [Defocus(3), Motion(9, 80), Gaussian(2)])
def test_clipped_highlights_do_not_contradict_a_true_blur(psf):
    blurred = photograph(psf, gain=1.35).clip(0, 255)
    dark = ndimage.maximum_filter(blurred, 9) < 255
    assert psnr(restore(blurred, psf=psf), 1.35, dark) > psnr(blurred, 1.35, dark) + 2


@pytest.mark.parametrize(
    ("actual", "given", "words"),
    [
        (Defocus(4), Motion(9, 0), "Defocus.* fits better"),
        (Defocus(4), Defocus(8), "Defocus.* fits better"),
        (Motion(15, 20), Gaussian(2.5), "Motion.* fits better"),
        (np.ones((1, 1)), Gaussian(1), "no other blur"),
        (shake(), shake()[::-1, ::-1], "fits better when turned"),
        (shake(), shake() + shake().max() / 20, "without its background"),
        (Defocus(4), np.pad(Defocus(4).kernel(), 8) + 0.001, "without its background"),
        (Defocus(4), np.fft.ifftshift(np.pad(Defocus(4).kernel(), 8)), "origin in the corner"),
        (Defocus(4), np.pad(Defocus(4).kernel(), (0, 40)), "origin in the corner"),
        (Defocus(60), Defocus(60), "too large for a picture"),
    ],
)
def test_a_refusal_names_its_cause(actual, given, words):
    with pytest.raises(ValueError, match=words):
        restore(photograph(actual), psf=given)


def test_the_busiest_window_holds_the_detail(rng):
    picture = np.zeros((500, 900))
    picture[300:400, 640:740] = rng.random((100, 100))
    picture[20, 20] = np.nan
    window = picture[busiest(picture, 128)]
    assert window.shape == (128, 128) and np.count_nonzero(window) > 9000


def test_the_adjoint_of_the_gradients(rng):
    pixels = rng.random((7, 9), np.float32)
    slopes = rng.random((2, 7, 9), np.float32)
    forward = np.vdot(estimation.gradients(pixels), slopes)
    assert forward == pytest.approx(np.vdot(pixels, estimation.gradients_adjoint(slopes)), abs=1e-4)
