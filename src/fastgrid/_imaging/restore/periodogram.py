"""The measured power spectrum of a patch, to which the model of spectra.py is fitted.

That module names the symbols. The patch is faded out towards its border first, since a jump from
one side to the other would spread power over every frequency. The fade also smears the spectrum a
little, so the blur's S² is smeared alike before the two are compared.
"""

import numpy as np
from numpy.typing import NDArray

from fastgrid._arguments.arrays import Floats
from fastgrid._imaging.psf import radius_of
from fastgrid._imaging.restore import fourier, likelihood
from fastgrid._imaging.restore.planes import Frequencies, Plane, dot
from fastgrid._imaging.restore.spectra import MAX_STEPS, Coordinates, Fit, coordinates_of, fit_bins

# These were chosen by a search on the tuning pictures of bench/photographs.py.
TAPER = 0.25  # the share of each side that fades out
TREND_LAGS = 1.2  # in radii of the blur: the lags that give S² its trend, but not its zeros

LEAST_VARIANCE_KEPT = 0.2  # by the fade. It keeps less of a sky with a strip of land at the bottom.
NARROW_TAPER = 0.03  # shows such a strip, but leaks too much power to tell one blur from another

# Coefficients are binned by their frequency's magnitude and direction. These only need to be fine
# enough not to matter.
CELLS_PER_KNOT = 4
DIRECTION_CELLS = 12
LEAST_SQUARED_TRANSFER = 1e-14  # Round-off could otherwise leave S² negative.


class Periodogram:
    """The power of a patch whose values lie within about ±1.

    With a `reduction`, it holds only the frequencies of a picture that is so many times as coarse.
    `shape` is that picture's. The fade `hides_detail` if nearly all of it lies along the border.
    """

    def __init__(self, patch: Plane, reduction: int = 1, taper: float = TAPER) -> None:
        self.reduction = reduction
        self.shape = tuple(side // reduction for side in patch.shape)
        self._patch_shape = patch.shape
        self._windows = [_unit_window(side, taper) for side in patch.shape]
        centred = patch - patch.mean()
        faded = centred * np.outer(*self._windows)
        variance = dot(centred, centred) / patch.size
        self.hides_detail = dot(faded, faded) < LEAST_VARIANCE_KEPT * variance
        self.power = fourier.power_spectrum(faded, self.shape)
        self.frequencies = fourier.frequencies_of(self.shape)
        self.counts = np.broadcast_to(fourier.multiplicities(self.shape[1]), self.power.shape)
        coordinates = coordinates_of(self.frequencies)
        self.knot = coordinates.knot
        self._cells = _cells(coordinates).ravel()
        columns = [self.counts, self.power, *coordinates]
        self._columns = np.array(columns).reshape(len(columns), -1)

    def squared_transfer(self, kernel: Floats) -> Plane:
        """S² as the fade shows it, with its zeros a little filled."""
        return self._smeared_spectrum(fourier.autocorrelation(kernel))

    def transfer_trend(self, kernel: Floats) -> Plane:
        """S² smoothed so far that it has no zeros."""
        lags = fourier.autocorrelation(kernel)
        down, across = map(fourier.centred_offsets, lags.shape)
        width = TREND_LAGS * radius_of(kernel)
        lags *= np.exp(-(down[:, None] ** 2 + across**2) / width**2)
        return self._smeared_spectrum(lags)

    def _smeared_spectrum(self, lags: Floats) -> Plane:
        overlaps = map(_overlaps, self._windows, lags.shape)
        faded = lags * np.outer(*overlaps)
        spectrum = fourier.spectrum_of_lags(faded, self._patch_shape, self.shape)
        return np.maximum(spectrum, LEAST_SQUARED_TRANSFER).astype(np.float32, order="C")

    def fit(
        self,
        kernel: Floats,
        floor: float = 0,
        start: Fit | None = None,
        steps: int = MAX_STEPS,
        squared_transfer: Plane | None = None,
    ) -> Fit:
        """Fit P and N under a blur, as `fit_bins` does. S² is the kernel's, unless it is given."""
        if squared_transfer is None:
            squared_transfer = self.squared_transfer(kernel)
        bins = likelihood.gather(self._cells, self._columns, squared_transfer.ravel())
        radius = max(radius_of(kernel) / self.reduction, 1)
        return fit_bins(bins, radius, floor, start, steps)

    def evenness(self, fit: Fit, squared_transfer: Plane) -> float:
        """How evenly the scene's power is spread over the coefficients.

        It is the mean of their power over the fitted power, with each ratio cut off at 1. That is
        1 − 1/e = 0.63 if they are as the model says, and near 0 if a few of them hold it all.
        """
        down, across = self.frequencies
        signal, noise = fit.powers(Frequencies(down[::3], across[::3]))
        signal *= squared_transfer[::3, ::3]
        expected = signal + noise
        ratios = np.minimum(self.power[::3, ::3] / expected, 1)
        return float(np.average(ratios, weights=signal / expected + 1e-20))


def _unit_window(side: int, taper: float) -> Plane:
    """The fade along one side. Its squares sum to 1, so it leaves the power as it was."""
    window = fourier.tukey(side, taper)
    scaled: Plane = window / np.sqrt(np.sum(window**2))
    return scaled


def _overlaps(window: Plane, lags: int) -> Floats:
    """The middle lags of a window's autocorrelation."""
    padded = np.zeros(len(window) + lags - 1)
    padded[lags // 2 : lags // 2 + len(window)] = window
    return np.correlate(padded, window)


def _cells(coordinates: Coordinates) -> NDArray[np.int32]:
    """Number each coefficient's cell of magnitude and direction."""
    knot, cos2, sin2, _ = coordinates
    # A cheap stand-in for the angle 2θ. It goes from -2 to 2 as that goes round, nearly evenly.
    angle = np.copysign(1 - cos2 / (abs(cos2) + abs(sin2) + 1e-30), sin2)
    direction = ((angle + 2) * (DIRECTION_CELLS / 4) + 0.5).astype(np.int32)
    magnitude = (knot * CELLS_PER_KNOT).astype(np.int32)
    cells: NDArray[np.int32] = magnitude * (DIRECTION_CELLS + 1) + direction
    return cells
