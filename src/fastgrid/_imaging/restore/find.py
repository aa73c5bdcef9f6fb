"""Find a picture's blur, or check a given one, by the likelihood of its spectrum.

A disc leaves rings of zeros in the spectrum, and a motion leaves stripes. A blur is found when it
makes the coefficients likelier than no blur does, and likelier than its own trend with no zeros
does, which a scene of parallel lines could also give. A Gaussian has no zeros, so it cannot be
told from a soft scene. A wide blur, or one under JPEG's errors, shows best in a reduced picture.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats, with_nan
from fastgrid._imaging.restore.flaws import Prepared, prepare
from fastgrid._imaging.restore.fourier import frequencies
from fastgrid._imaging.restore.psf import Defocus, Motion, spread_points
from fastgrid._imaging.restore.spectra import Fit, Periodogram, fit_bins

PATCH = 512
CANDIDATE_PATCHES = 4  # along each axis, of which the most detailed are used
PATCHES = 4
LEAST_SIDE = 32
LEAST_RADIUS, LEAST_LENGTH = 1.4, 4.0
WIDEST = 0.25  # blur, as a share of a patch's side
RADIUS_STEP = 1.035  # near enough for the first ten rings to line up

REDUCTIONS = (1, 2, 4)

# Log-likelihoods of a coefficient, chosen on the tuning pictures of bench/photographs.py.
LEAST_GAIN = {Defocus: 0.0015, Motion: 0.006}  # Sharp pictures reached two thirds of these.
DOUBTFUL_GAIN = 0.02  # where JPEG's blocks still show, and for a short motion
SHORT_LENGTH = 6.0  # Such a motion has two stripes at most, which level strokes can give too.
LEAST_LOSS = 0.02  # of a blur that is contradicted
EVIDENCE = 100.0  # in all: a small picture reaches those by chance
MOST_COLOUR = 3.0  # the range of the noise's log power; true blurs left under 1
WHITE = 0.15  # that range, where the noise is no part of the scene
JPEG_LEEWAY = 3.0

NO_BLUR = np.ones((1, 1))


class Evidence:
    """The spectrum of a few patches of a picture."""

    def __init__(self, pictures: Sequence[Prepared], reduction: int) -> None:
        scale = max(each.scale for each in pictures)
        patches = [each.pixels * (each.scale / scale) for each in pictures]
        rounding = min(each.rounding * (each.scale / scale) ** 2 for each in pictures)
        self.periodogram, self.reduction = Periodogram(patches), reduction
        self.is_chart = self.periodogram.gathered_noise(rounding) > 0  # which the model cannot fit
        self.is_jpeg = is_jpeg = any(each.noise for each in pictures)
        self.has_blocks = is_jpeg and reduction == 1
        self.plain = self.periodogram.fit(NO_BLUR)
        self.chance = EVIDENCE / sum(patch.size for patch in patches)
        self.widest = WIDEST * min(patches[0].shape)

    def gains(self, blur: Defocus | Motion, fit: Fit) -> tuple[float, float]:
        """Over no blur, and over the blur's trend."""
        trend = self.periodogram.fit(blur.kernel(), start=fit, smoothed=True)
        return fit.score - self.plain.score, fit.score - trend.score

    def best_blur(self) -> Defocus | Motion | None:
        starts: list[Defocus | Motion] = [*self._likely_discs(), *self._likely_motions()]
        fits = {blur: self.periodogram.fit(blur.kernel()) for blur in starts}
        # A disc of half the radius shares many rings, and may lead until both are refined.
        leaders = sorted(fits.items(), key=lambda pair: -pair[1].score)[:2]
        floor = self.plain.score - LEAST_LOSS / 4
        if not (refined := [self.refined(*pair) for pair in leaders if pair[1].score > floor]):
            return None
        blur, fit = max(refined, key=lambda pair: pair[1].score)
        is_short = isinstance(blur, Motion) and blur.length * self.reduction < SHORT_LENGTH
        least, chance = LEAST_GAIN[type(blur)] * self.reduction, self.chance
        if (colour := np.ptp(fit.curves[-1])) < WHITE:
            # Plain noise hides the finer detail, so only the rest of the spectrum can tell.
            signal, noise = self.plain.spectra(*frequencies(self.periodogram.shape), 0)
            least, chance = least * float(np.mean(signal / (signal + noise))) / 2, chance / 2
        least = max(least, chance, DOUBTFUL_GAIN * (self.has_blocks or is_short))
        return blur if colour < 2 * MOST_COLOUR and min(self.gains(blur, fit)) > least else None

    def contradicts(self, kernel: Floats) -> bool:
        """Whether the picture rules out a blur, and those up to a tenth larger or smaller."""
        if self.is_chart or max(kernel.shape) > 2 * self.widest:
            return False
        scales = 1, 0.97, 1.03, 0.94, 1.07, 0.91, 1.11
        return all(self._rules_out(_scaled(kernel, scale)) for scale in scales)

    def _rules_out(self, kernel: Floats) -> bool:
        fit = self.periodogram.fit(kernel)
        loss, leeway = self.plain.score - fit.score, JPEG_LEEWAY if self.is_jpeg else 1
        # A wrong blur can also fit by calling the scene noise, which is then far from white.
        is_coloured = np.ptp(fit.curves[-1]) > MOST_COLOUR * math.sqrt(leeway)
        return loss > self.chance and bool(is_coloured or loss > LEAST_LOSS * leeway)

    def _likely_discs(self) -> list[Defocus]:
        """Try every radius on the spectrum's rings alone."""
        from scipy import special

        columns, side = self.periodogram.columns, min(self.periodogram.shape)
        exact = np.hypot(*frequencies(self.periodogram.shape)).ravel()
        ring = np.rint(exact * side / 2).astype(np.intp)
        counts = np.bincount(ring, columns[:, 0])
        used = counts > 0
        power, knot, magnitude = (
            np.bincount(ring, columns[:, 0] * values)[used] / counts[used]
            for values in (columns[:, 1], columns[:, 2], exact)
        )
        radii = LEAST_RADIUS * RADIUS_STEP ** np.arange(
            math.log(self.widest / 2 / LEAST_RADIUS, RADIUS_STEP)
        )
        # The window spreads each ring over its neighbours.
        phases = np.pi * np.maximum(abs(magnitude + np.array([[-1.2], [0], [1.2]]) / side), 1e-6)
        scores, fit = [], None
        for radius in radii:
            transfer = ((2 * special.j1(radius * phases) / (radius * phases)) ** 2).mean(axis=0)
            bins = np.column_stack([counts[used], power, knot, np.zeros((len(knot), 3)), transfer])
            fit = fit_bins(bins, radius, start=fit, steps=4 if fit else 30)
            scores.append(fit.score)
        padded = np.pad(scores, 1, constant_values=-math.inf)
        peaks = np.flatnonzero((padded[1:-1] >= padded[:-2]) & (padded[1:-1] >= padded[2:]))
        return [Defocus(float(radii[k])) for k in sorted(peaks, key=lambda k: -scores[k])[:2]]

    def _likely_motions(self) -> list[Motion]:
        """The stripes make a dip in the cepstrum, one length from its origin."""
        shape, power = self.periodogram.shape, self.periodogram.power
        signal, noise = self.plain.spectra(*frequencies(shape), 0)
        excess = np.log(power / (signal + noise) + 0.02) * (signal / (signal + noise))
        reach = int(self.widest)
        down, across = np.ogrid[-reach : reach + 1, : reach + 1]
        lengths = np.hypot(down, across)
        cepstrum = np.fft.irfft2(excess, shape)[down, across] * (lengths >= LEAST_LENGTH)
        motions = []
        for _ in range(3):
            row, col = np.unravel_index(cepstrum.argmin(), cepstrum.shape)
            y, x = int(down[row, 0]), int(across[0, col])
            motions.append(
                Motion(max(math.hypot(x, y), LEAST_LENGTH), math.degrees(math.atan2(-y, x)))
            )
            cepstrum[
                (np.hypot(down - y, across - x) < 2) | (np.hypot(down + y, across + x) < 2)
            ] = 0
        return motions

    def refined(self, blur: Defocus | Motion, fit: Fit) -> tuple[Defocus | Motion, Fit]:
        """Climb in ever smaller steps of the disc's rim, or of the line's end."""
        moves: list[Callable[[Any, float], Defocus | Motion]] = [
            lambda disc, step: Defocus(round(disc.radius + step * 0.04 * disc.radius**0.6, 2))
        ]
        if isinstance(blur, Motion):
            moves = [
                lambda line, step: Motion(
                    round(line.length + step / 2, 2), round(line.angle % 180, 2)
                ),
                lambda line, step: Motion(
                    round(line.length, 2),
                    round((line.angle + math.degrees(step / 2 / line.length)) % 180, 2),
                ),
            ]
        fits = {blur: fit}
        for step, move in itertools.product((1, 0.5, 0.25, 0.12), moves):
            for sign, _ in itertools.product((1, -1), range(3)):
                if (other := move(blur, sign * step)) not in fits:
                    fits[other] = self.periodogram.fit(other.kernel(), start=fits[blur], steps=3)
                    blur = max(blur, other, key=lambda each: fits[each].score)
        return blur, fits[blur]


def _evidence_in(planes: NDArray[Any], reduction: int, kernel: Floats | None) -> Evidence | None:
    """None if the picture is too small or too flat to tell anything."""
    shape = planes.shape[1:]
    sides = [min(side // reduction, PATCH) * reduction for side in shape]
    if min(sides) < LEAST_SIDE * reduction:
        return None
    counts = [
        min(round(whole / side + 0.25), CANDIDATE_PATCHES)
        for whole, side in zip(shape, sides, strict=True)
    ]
    starts = (
        np.linspace(0, whole - side, count).astype(int) if count > 1 else [(whole - side) // 2]
        for whole, side, count in zip(shape, sides, counts, strict=True)
    )
    # Green alone stands for a colour picture: the channels' focus differs a little.
    planes = planes[1:2] if len(planes) == 3 else planes[:: -(-len(planes) // 2)]
    windows = [
        planes[:, top:, left:][:, : sides[0], : sides[1]]
        for top, left in itertools.product(*starts)
    ]

    def detail(window: NDArray[Any]) -> float:
        sample = with_nan(window[0, :: 8 * reduction, :: 8 * reduction]) / 1e6
        return float(np.nansum(abs(np.diff(np.diff(sample), axis=0))))

    def reduced(window: NDArray[Any]) -> Floats:
        parts = itertools.product(window, range(reduction), range(reduction))
        count = len(window) * reduction**2
        mean: Floats = sum(
            (with_nan(plane[i::reduction, j::reduction]) / count for plane, i, j in parts),
            np.zeros(1),
        )
        return mean

    chosen = sorted(windows, key=detail, reverse=True)[: max(PATCHES // reduction, 1)]
    prepared = [prepare(reduced(window), kernel) for window in chosen]
    if not (usable := [each for each in prepared if each and each.missing.mean() < 0.5]):
        return None
    return Evidence(usable, reduction)


def find_blur(planes: NDArray[Any]) -> Defocus | Motion | None:
    finest = None
    for reduction in REDUCTIONS:
        if not (evidence := _evidence_in(planes, reduction, None)):
            break
        if blur := evidence.best_blur():
            if isinstance(blur, Motion):
                blur = Motion(round(blur.length * reduction, 2), round(blur.angle % 180, 2))
            else:
                blur = Defocus(round(blur.radius * reduction, 2))
            if finest and not finest.has_blocks and 2 * max(blur.reach) < finest.widest:
                exact, fit = finest.refined(blur, finest.periodogram.fit(blur.kernel()))
                return exact if fit.score > finest.plain.score else blur
            return blur
        finest = finest or evidence
    return None


def required_blur(planes: NDArray[Any]) -> Defocus | Motion:
    if not (blur := find_blur(planes)):
        raise ValueError(
            "no blur found: the picture is sharp, or its blur is no defocus or straight motion; "
            "if you know the blur, give it"
        )
    return blur


def check_blur(planes: NDArray[Any], kernel: Floats) -> None:
    evidence = _evidence_in(planes, 1, kernel)
    if not (evidence and evidence.contradicts(kernel)):
        return
    # JPEG's errors alone can cost a true blur that much, so the reduced picture must agree.
    halved = _scaled(kernel, 0.5)
    if reduced := _evidence_in(planes, 2, halved):
        reduced.is_jpeg = evidence.is_jpeg
    if reduced and (
        not reduced.contradicts(halved)
        if evidence.is_jpeg
        else reduced.periodogram.fit(halved).score > reduced.plain.score - reduced.chance
    ):
        return
    better = find_blur(planes)
    raise ValueError(
        "the picture contradicts this blur, so restoring it would do harm; "
        f"{f'{better} fits better' if better else 'no other blur was found'}. "
        "To go on all the same, state a noise above 0"
    )


def _scaled(kernel: Floats, scale: float) -> Floats:
    if scale == 1:
        return kernel
    fine = np.kron(kernel, np.ones((3, 3)))
    places = np.array(np.nonzero(fine)) / 3 * scale
    return spread_points(
        places, [math.ceil(side * scale) + 1 for side in kernel.shape], fine[fine != 0]
    )
