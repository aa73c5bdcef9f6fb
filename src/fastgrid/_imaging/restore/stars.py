"""Points of light on a quiet sky, which the linear solver cannot restore.

A star can be a thousand times as bright as the noise. One such sets the fitted spectrum for the
whole picture, so faint stars are lost, and it rings far below the sky. So the stars are cut out,
and restored by Richardson–Lucy steps, which suit photon noise and keep light positive.
"""

from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore.fourier import Plane
from fastgrid._imaging.restore.holes import fill
from fastgrid._imaging.restore.picture import Mask, Prepared
from fastgrid._imaging.restore.torus import Convolution

# A scene has dark details as well as bright ones, but a sky has only noise below it. So these are
# in units of the darkest detail, which is three deviations of a sky's noise.
BRIGHTEST = 2.5  # Few pictures by day reach it.
FAINTEST = 1.3
# The most light in an island, in points as bright as its peak: BROADEST × peak ** BROADENING.
BROADEST, BROADENING = 1.5, 0.4
SKY_SAMPLES = 8  # along each side of a block, whose median is the sky
SKIRT = 0.01  # of the kernel's peak: how far a star's light is cut out
STEPS = 40
LEAST_NOISE = 1e-5  # well above float32's round-off


class Parts(NamedTuple):
    sky: Plane  # the picture without its stars
    stars: Plane  # restored


def split_stars(picture: Prepared, kernel: Floats, workers: int) -> Parts | None:
    """None if the picture is no star field."""
    pixels = picture.pixels
    step = max(kernel.shape) // 6 + 1
    # Sums of four pixels settle most pictures, at a fraction of the cost.
    pairs = pixels[:-1:2] + pixels[1::2]
    sums = pairs[:, :-1:2] + pairs[:, 1::2]
    if min(sums.shape) < SKY_SAMPLES:
        return None
    sums -= _sky(sums, step)
    if not sums.max() > BRIGHTEST * _darkest(sums):
        return None

    detail = pixels - _sky(pixels, 2 * step)
    blur = Convolution(pixels.shape, kernel, workers)
    matched = blur.adjoint(detail)
    darkest = _darkest(matched)
    if not matched.max() > BRIGHTEST * darkest:
        return None
    threshold = FAINTEST * darkest
    is_lit = blur.forward((matched > threshold).astype(np.float32)) > SKIRT * kernel.max()
    is_lit = _point_like(is_lit, matched / threshold, kernel)
    if not (matched * is_lit).max() > BRIGHTEST * darkest:
        return None
    sky = fill(pixels.copy(), is_lit)
    noise = max(-float(np.quantile(detail[::3, ::3], 0.16)), LEAST_NOISE)
    return Parts(sky, _richardson_lucy(pixels - sky, is_lit, picture, blur, noise))


def _darkest(detail: Plane) -> float:
    return max(-float(np.quantile(detail[::2, ::2], 0.001)), LEAST_NOISE)


def _point_like(is_lit: Mask, brightness: Plane, kernel: Floats) -> Mask:
    """The lit islands whose light is that of a few points. The brighter one is, the more harm it
    would do if it were left in, so the broader it may be."""
    from scipy import ndimage

    islands, count = ndimage.label(is_lit)
    labels, values = islands[is_lit], brightness[is_lit]
    peaks = np.zeros(count + 1)
    np.maximum.at(peaks, labels, values)
    points_light = np.bincount(labels, values, count + 1) * np.sum(kernel**2)
    is_point: Mask = (points_light < BROADEST * peaks ** (1 + BROADENING))[islands]
    return is_point


def _sky(pixels: Plane, step: int) -> Plane:
    """Medians of blocks, joined by straight lines."""
    samples = pixels[::step, ::step]
    padded = np.pad(samples, [(0, -side % SKY_SAMPLES) for side in samples.shape], "symmetric")
    blocks = padded.reshape(len(padded) // SKY_SAMPLES, SKY_SAMPLES, -1, SKY_SAMPLES)
    sky: Plane = np.median(blocks, axis=(1, 3))
    for side in pixels.shape[::-1]:
        sky = sky.T
        places = ((np.arange(side) / step + 0.5) / SKY_SAMPLES - 0.5).clip(0, len(sky) - 1)
        rows, shares = places.astype(np.intp), (places % 1).astype(np.float32)[:, None]
        sky = sky[rows] * (1 - shares) + sky.take(rows + 1, axis=0, mode="clip") * shares
    return sky


def _richardson_lucy(
    light: Plane, is_lit: Mask, picture: Prepared, blur: Convolution, noise: float
) -> Plane:
    """The data and the model stand on a pedestal, so that noise does not make them negative."""
    pedestal = 3 * noise
    data = np.maximum(light + pedestal, 0)
    seen = np.maximum(blur.adjoint(np.ones_like(light)), 1e-3)
    stars: Plane = np.maximum(light, noise) * is_lit
    for _ in range(STEPS):
        ratio = data / np.maximum(blur.forward(stars) + pedestal, noise)
        ratio[picture.missing | (picture.clipped & (ratio < 1))] = 1
        stars *= np.maximum(blur.adjoint(ratio), 0) / seen
    return stars
