"""The compiled parts of `restore`, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft, signal

from fastgrid._imaging.restore import denoise
from fastgrid._imaging.restore.torus import Torus


def shrink_by_definition(noisy, pilot, thresholds):
    def blocks(picture):
        padded = np.pad(picture.astype(float), 7, mode="symmetric")
        windows = np.lib.stride_tricks.sliding_window_view(padded, (8, 8))[::2]
        return fft.dctn(windows, axes=(2, 3), norm="ortho")

    gain = blocks(pilot) ** 4 / (blocks(pilot) ** 4 + thresholds**2)
    gain[..., 0, 0] = 1
    weights = 1 / np.sum((gain**2 + 1 / 64) * thresholds, axis=(2, 3))
    shrunk = fft.idctn(gain * blocks(noisy), axes=(2, 3), norm="ortho")
    total, weight = np.zeros((2, noisy.shape[0] + 14, noisy.shape[1] + 14))
    for i, j in np.ndindex(weights.shape):
        total[2 * i : 2 * i + 8, j : j + 8] += weights[i, j] * shrunk[i, j]
        weight[2 * i : 2 * i + 8, j : j + 8] += weights[i, j]
    return total[7:-7, 7:-7] / weight[7:-7, 7:-7]


@pytest.mark.parametrize(
    "shape", [(1, 1), (3, 9), (8, 10), (5, 136), (136, 2), (137, 139), (3, 300)]
)
def test_the_shrinkage_kernel_matches_its_definition(level, shape):
    rng = np.random.default_rng(4)
    noisy, pilot = rng.standard_normal((2, *shape), np.float32)
    thresholds = rng.uniform(0.2, 2, (8, 8))
    out = np.empty_like(noisy)
    denoise.shrink.shrink(noisy, pilot, thresholds, out, 2)
    np.testing.assert_allclose(out, shrink_by_definition(noisy, pilot, thresholds), atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (9, 41), (200, 90), (95, 400)])
@pytest.mark.parametrize("number", range(3))
def test_the_network_matches_its_definition(level, shape, number, rng):
    layers = denoise.network_weights(number)
    planes = rng.standard_normal((len(layers[0]), *shape), np.float32)
    values = np.concatenate([planes[:1], planes[1:] - planes[0]], dtype=float) / 0.7
    values = np.pad(values, [(0, 0), *[(sum(denoise.DILATIONS),) * 2] * 2], "edge")
    for weights, step in zip(layers, denoise.DILATIONS, strict=True):
        taps = np.zeros((len(weights), 2 * step + 1, 2 * step + 1, weights.shape[3]))
        taps[:, ::step, ::step] = weights
        sums = np.array(
            [signal.correlate(values, each, "valid")[0] for each in np.moveaxis(taps, 3, 0)]
        )
        values = sums / (1 + sums**2)
    expected = planes[0] + 0.7 * sums[0]
    denoise.correct(planes, 0.7, layers, np.s_[:, :], 2)
    assert abs(sums).max() > 0.001
    assert_allclose(planes[0], expected, atol=1e-4)


@pytest.mark.parametrize("least", [[1, 1], [17, 23], [100, 330], [530, 70]])
def test_a_torus_transforms_and_convolves(level, least, rng):
    torus = Torus(least, 2)
    rows, cols = torus.shape
    assert rows >= least[0] and cols >= least[1]
    pixels = rng.standard_normal(torus.shape, np.float32)
    kernel = rng.random((3, 4))
    down, across = (
        np.exp(1j * np.pi * np.outer(each, range(side)))
        for each, side in zip(torus.frequencies, torus.shape, strict=True)
    )
    spectrum = torus.spectrum(pixels)
    assert_allclose(spectrum, across @ pixels.T @ down.T, atol=0.05)
    assert torus.dot(spectrum, spectrum) == pytest.approx(np.sum(pixels**2), rel=1e-5)
    repeated = np.tile(np.vstack([-pixels, pixels, -pixels]), 3)
    expected = signal.convolve(repeated, kernel)[rows + 1 :, cols + 2 :][:rows, :cols]
    assert_allclose(torus.pixels(spectrum * torus.transfer(kernel)), expected, atol=1e-4)
    gains = rng.random(spectrum.shape, np.float32)
    assert_allclose(torus.filtered(pixels, gains), torus.pixels(spectrum * gains), atol=1e-5)
