"""What --plot draws of sites: in map coordinates, with each disk as it lies on the ground."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, style
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import AutoLocator
from matplotlib.transforms import Affine2D, Transform

from fastgrid._convolve.blocks import cut
from fastgrid._earth import EARTH_RADIUS
from fastgrid._io.dataset import Array, Cells
from fastgrid._sites.arguments import as_disk
from fastgrid.cli._scene import Scene
from fastgrid.cli.plots import extent_of, grid_axes, save, thinning
from fastgrid.sites import Cover, Site

_MAX_NUMBERED_SITES = 30
_SPARSE = 0.01  # Where a smaller share of the cells has people, each is drawn as a dot.
_NEW, _OLD, _MISSING, _BARRED = "#0b62c4", "#22262b", "#e4e4e4", "#6f6f6f80"
_BEARINGS = np.linspace(0, math.tau, 361)


def _darker(name: str) -> ListedColormap:
    """Without the palest shades, in which a thin population would not show."""
    return ListedColormap(colormaps[name](np.linspace(0.25, 1, 128)))


class _Map:
    """Axes on which things are drawn by column and row."""

    def __init__(self, scene: Scene, radius: float) -> None:
        self.scene, self.radius, self.step = scene, radius, thinning(scene.grid.shape)
        self.key: list[Any] = []
        rows, cols = scene.grid.shape
        if (place := scene.grid.georeference) is None:
            self.figure, self.axes = grid_axes((rows, cols))
            self.to_map: Transform = Affine2D()
        else:
            matrix = np.vstack([np.reshape(place.transform, (2, 3)), [0, 0, 1]])
            self.to_map = Affine2D().translate(0.5, 0.5) + Affine2D(matrix)
            x, y = place.centres(np.repeat([-0.5, rows - 0.5], 2), np.tile([-0.5, cols - 0.5], 2))
            turn = place.full_turn
            squeeze = max(math.cos(y.mean() * math.tau / turn), 0.05) if turn else 1
            self.figure, self.axes = grid_axes((1, 1), np.ptp(y) / np.ptp(x) / squeeze)
            names = ("longitude", "latitude") if turn else ("x", "y")
            self.axes.set(
                xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), xlabel=names[0], ylabel=names[1]
            )
            for axis in self.axes.xaxis, self.axes.yaxis:
                axis.set_major_locator(AutoLocator())
            self.axes.ticklabel_format(style="plain", useOffset=False)
        self.axes.set_autoscale_on(False)
        self.transform = self.to_map + self.axes.transData

    def thinned(self, cells: Cells) -> Array:
        """The largest of each square of cells, so that a lone town still shows."""
        step, shape = self.step, cells.shape
        out = np.full((-(-shape[0] // step), -(-shape[1] // step)), np.nan)
        for window in getattr(cells, "windows", ()) or [
            block.inner for block in cut(shape, (0, 0))
        ]:
            part = cells[window].astype(float)
            for axis, span in enumerate(window):
                starts = np.arange(-(span.start % step), part.shape[axis], step).clip(0)
                part = np.fmax.reduceat(part, starts, axis)
            target = out[window[0].start // step :, window[1].start // step :]
            np.fmax(
                target[: len(part), : part.shape[1]], part, out=target[: len(part), : part.shape[1]]
            )
        return out

    def show(self, thinned: Array, label: str | None = None, **options: Any) -> None:
        extent = extent_of(thinned, self.step)
        image = self.axes.imshow(
            thinned, aspect="auto", extent=extent, transform=self.transform, **options
        )
        if label:
            self.figure.colorbar(image, label=label, cax=self.axes.inset_axes((1.03, 0, 0.035, 1)))

    def rims(self, row: float, col: float) -> list[Array]:
        """Curves of (col, row). One that crosses the date line shows on both sides."""
        place, geometry = self.scene.grid.georeference, self.scene.geometry
        if "lonlat" not in geometry or place is None or not place.full_turn:
            height, width = np.broadcast_to(geometry.get("cell_size", 1), 2)
            # A rim that lies far outside the picture would take matplotlib for ever to stroke.
            radius = min(self.radius, 2 * sum(self.scene.grid.shape) * max(height, width))
            return [
                np.c_[np.sin(_BEARINGS) / width, np.cos(_BEARINGS) / height] * radius + (col, row)
            ]
        unit, arc = math.tau / place.full_turn, min(self.radius / EARTH_RADIUS, math.pi)
        lon, lat = np.multiply(place.centres(row, col), unit)
        sines = np.sin(lat) * np.cos(arc) + np.cos(lat) * np.sin(arc) * np.cos(_BEARINGS)
        east = np.arctan2(
            np.sin(_BEARINGS) * np.sin(arc) * np.cos(lat), np.cos(arc) - np.sin(lat) * sines
        )
        rim = np.c_[lon + np.unwrap(east), np.arcsin(sines.clip(-1, 1))] / unit
        to_cells = self.to_map.inverted()
        return [to_cells.transform(rim + np.array([k * place.full_turn, 0])) for k in (-1, 0, 1)]

    def mark(self, sites: Sequence[Sequence[float]], label: str, colour: str, marker: str) -> None:
        halo = [withStroke(linewidth=2.6, foreground="white")]
        places = np.array([site[:2] for site in sites]).reshape(-1, 2)
        if not len(places):
            return
        gap = np.full((1, 2), np.nan)
        rims = np.vstack([part for at in places for rim in self.rims(*at) for part in (rim, gap)])
        self.axes.plot(*rims.T, color=colour, lw=1.2, path_effects=halo, transform=self.transform)
        look: dict[str, Any] = {"color": colour, "markeredgecolor": "white", "label": label}
        self.key += self.axes.plot(*places.T[::-1], marker, transform=self.transform, **look)
        for rank, (row, col) in enumerate(places[: _MAX_NUMBERED_SITES * (colour == _NEW)], 1):
            text = self.axes.annotate(
                str(rank), (col, row), (4, 4), self.transform, "offset points"
            )
            text.set(color=colour, weight="bold", path_effects=halo)

    def finish(self, path: Path, title: str) -> None:
        if self.scene.allowed is not None:
            barred = np.where(self.thinned(self.scene.allowed) > 0, np.nan, 1)
            self.show(barred, cmap=ListedColormap([_BARRED]))
            self.key.append(Patch(color=_BARRED, label="not allowed"))
        if len(self.key) > 1:
            self.figure.legend(
                handles=self.key,
                loc="upper center",
                bbox_to_anchor=(0.5, -0.6 / self.figure.get_figheight()),
                ncols=4,
                frameon=False,
            )
        self.axes.set_title(title)
        save(self.figure, path)


@style.context("default")
def plot_sites(path: Path, scene: Scene, field: Cells, sites: list[Site], radius: float) -> None:
    """Draw the field of sums and each site's disk."""
    chart = _Map(scene, radius)
    colours = colormaps["viridis"].with_extremes(bad=_MISSING)
    chart.show(chart.thinned(field), "sum over the disk", cmap=colours)
    chart.mark(sites, "site", _NEW, "o")
    chart.finish(path, "The best site" if len(sites) == 1 else f"The best {len(sites)} sites")


@style.context("default")
def plot_cover(path: Path, scene: Scene, result: Cover, existing: Array, radius: float) -> None:
    """Draw the old and the new sites, and who is covered and who is left out."""
    chart, disk = (
        _Map(scene, radius),
        as_disk(scene.grid.shape, radius, "uniform", **scene.geometry),
    )
    values = chart.thinned(scene.cells)
    covered = np.zeros(values.shape, bool)
    for row, col, *_ in [*existing, *result.sites]:
        for line, span in disk.spans_around(row, col):
            covered[line // chart.step, span.start // chart.step : -(-span.stop // chart.step)] = (
                True
            )
    # Populations have long tails, which a plain scale would leave blank.
    top = np.quantile(values[values > 0], 0.995) if result.total else 1
    scale = PowerNorm(0.4, 0, top)
    left_out, reached = _darker("OrRd").with_extremes(bad="none"), _darker("Greens")
    chart.show(np.where(np.isnan(values), 1, np.nan), cmap=ListedColormap([_MISSING]))
    values[values == 0] = np.nan
    chart.show(values, "left out, in a cell", cmap=left_out, norm=scale)
    chart.show(np.where(covered, values, np.nan), cmap=reached, norm=scale)
    if np.count_nonzero(values > 0) < _SPARSE * values.size:
        for colours, which in (left_out, ~covered), (reached, covered):
            places = np.argwhere(which & (values > 0))
            rows, cols = (places.T + 0.5) * chart.step - 0.5
            shades = colours(scale(values[tuple(places.T)]))
            chart.axes.scatter(cols, rows, 14, shades, transform=chart.transform)
    chart.key += [Patch(color=colormaps["Greens"](0.6), label="covered")]
    chart.mark(existing.tolist(), "existing site", _OLD, "s")
    chart.mark(result.sites, "new site", _NEW, "o")
    before, after = (part / (result.total or 1) for part in (result.before, result.covered))
    chart.finish(path, f"Covered: {before:.1%} before, {after:.1%} after")
