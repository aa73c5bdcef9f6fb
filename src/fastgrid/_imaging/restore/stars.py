"""Points of light on a quiet sky, which the linear solver cannot restore.

A star can be a thousand times as bright as the noise. One such sets the fitted spectrum for the
whole picture, so faint stars are lost, and it rings far below the sky. So the stars are found by a
matched filter, cut out, and restored by Richardson–Lucy steps, which suit photon noise and keep
light positive.
"""

from typing import NamedTuple

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.restore.holes import fill
from fastgrid._imaging.restore.picture import Prepared
from fastgrid._imaging.restore.planes import Mask, Plane, sums_of_four
from fastgrid._imaging.restore.torus import Convolution

# A scene has dark details as well as bright ones, but a sky has only noise below it. So brightness
# is in units of the darkest detail, which is three deviations of a sky's noise.
STAR_FIELD_BRIGHTNESS = 2.5  # A star field has a star as bright as this. Few pictures by day do.
FAINTEST_STAR = 1.3  # about four deviations, which noise seldom reaches

# A patch of light is a star if it holds less than MOST_POINTS × peak ** BROADENING times the light
# of a point with its peak. A brighter patch would do more harm if left in, so it may be broader.
MOST_POINTS = 1.5
BROADENING = 0.4

SKY_SAMPLES = 8  # along each side of a block, whose median is the sky
SKIRT = 0.01  # A star's light is cut out as far as it has this share of the kernel's peak.
STEPS = 40  # of Richardson–Lucy
LEAST_NOISE = 1e-5  # well above float32's round-off


class StarField(NamedTuple):
    sky: Plane  # the blurred picture without its stars
    stars: Plane  # restored


def split_stars(picture: Prepared, kernel: Floats, workers: int) -> StarField | None:
    """Return None if the picture is no star field."""
    pixels = picture.pixels
    # The sky's samples lie so far apart that a star covers little of a block of them.
    half_spacing = max(kernel.shape) // 6 + 1
    if not _may_hold_stars(sums_of_four(pixels), half_spacing):
        return None

    detail = pixels - _sky(pixels, 2 * half_spacing)
    blur = Convolution(pixels.shape, kernel, workers)
    matched = blur.adjoint(detail)
    darkest = _darkest(matched)
    if not matched.max() > STAR_FIELD_BRIGHTNESS * darkest:
        return None

    threshold = FAINTEST_STAR * darkest
    centres = (matched > threshold).astype(np.float32)
    is_lit = blur.forward(centres) > SKIRT * kernel.max()
    is_star = _point_like(is_lit, matched / threshold, kernel)
    if not matched.max(initial=0, where=is_star) > STAR_FIELD_BRIGHTNESS * darkest:
        return None

    sky = pixels.copy()
    fill(sky, is_star)
    # Of normal noise, 16% lies more than one deviation below the sky.
    noise = max(-float(np.quantile(detail[::3, ::3], 0.16)), LEAST_NOISE)
    return StarField(sky, _richardson_lucy(pixels - sky, is_star, picture, kernel, noise, workers))


def _may_hold_stars(halved: Plane, spacing: int) -> bool:
    """A first test, at half the size. It settles most pictures at a fraction of the cost."""
    if min(halved.shape) < SKY_SAMPLES:
        return False
    detail = halved - _sky(halved, spacing)
    return bool(detail.max() > STAR_FIELD_BRIGHTNESS * _darkest(detail))


def _darkest(detail: Plane) -> float:
    """The depth below the sky that one pixel in a thousand reaches."""
    return max(-float(np.quantile(detail[::2, ::2], 0.001)), LEAST_NOISE)


def _point_like(is_lit: Mask, brightness: Plane, kernel: Floats) -> Mask:
    """The lit patches whose light is that of a few points."""
    from scipy import ndimage  # It is slow to import, and most pictures never get here.

    patches, count = ndimage.label(is_lit)
    labels = patches[is_lit]
    values = brightness[is_lit]
    peaks = np.zeros(count + 1)
    np.maximum.at(peaks, labels, values)
    # After the matched filter, the peak of a single point is its light times this sum of squares.
    peaks_as_points = np.bincount(labels, values, count + 1) * np.sum(kernel**2)
    is_point = peaks_as_points < MOST_POINTS * peaks ** (1 + BROADENING)
    is_star: Mask = is_point[patches]
    return is_star


def _sky(pixels: Plane, spacing: int) -> Plane:
    """The medians of blocks of samples, interpolated bilinearly to every pixel."""
    samples = pixels[::spacing, ::spacing]
    to_whole_blocks = [(0, -side % SKY_SAMPLES) for side in samples.shape]
    padded = np.pad(samples, to_whole_blocks, "symmetric")
    blocks = padded.reshape(len(padded) // SKY_SAMPLES, SKY_SAMPLES, -1, SKY_SAMPLES)
    medians = np.median(blocks, axis=(1, 3))
    rows, cols = pixels.shape
    across = _interpolate_rows(medians.T, cols, spacing).T
    return _interpolate_rows(across, rows, spacing)


def _interpolate_rows(medians: Plane, count: int, spacing: int) -> Plane:
    """`count` rows of pixels, from rows of medians that lie at the centres of their blocks."""
    places = (np.arange(count) / spacing + 0.5) / SKY_SAMPLES - 0.5
    places = places.clip(0, len(medians) - 1)
    above = places.astype(np.intp)
    share = (places % 1).astype(np.float32)[:, None]
    rows: Plane = medians[above] * (1 - share)
    rows += medians.take(above + 1, axis=0, mode="clip") * share
    return rows


def _richardson_lucy(
    light: Plane, is_star: Mask, picture: Prepared, kernel: Floats, noise: float, workers: int
) -> Plane:
    """Restore the light that lies above the sky.

    Light at the border may have come from beyond the frame, so a margin is solved for too.
    """
    rows, cols = light.shape
    top, left = (side // 2 for side in kernel.shape)
    margins = (top, top), (left, left)
    frame = np.s_[top : top + rows, left : left + cols]
    stars: Plane = np.pad(np.where(is_star, np.maximum(light, noise), 0), margins, "edge")
    blur = Convolution(stars.shape, kernel, workers)
    share_in_frame = np.maximum(blur.adjoint(np.pad(np.ones_like(light), margins)), 1e-3)

    # The data and the model both stand on a pedestal, so that noise does not make them negative.
    pedestal = 3 * noise
    data = np.maximum(light + pedestal, 0)
    for _ in range(STEPS):
        ratio = data / np.maximum(blur.forward(stars)[frame] + pedestal, noise)
        # A missing pixel says nothing, and a clipped one only that the light was no less.
        ratio[picture.missing | (picture.clipped & (ratio < 1))] = 1
        stars *= np.maximum(blur.adjoint(np.pad(ratio, margins)), 0) / share_in_frame
    return stars[frame]
