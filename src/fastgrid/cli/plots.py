"""What --plot draws of pictures and routes, whatever matplotlib's settings are."""

from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from fastgrid._imaging.psf import Blur
from fastgrid._io.dataset import Array, Dataset
from fastgrid._io.output import replacing
from fastgrid.obstacles import Route

_DPI = 110
_INCHES = 6.5  # the longer side of a panel
_MAX_ASPECT = 8  # a thinner strip is stretched, or it would vanish
_MAX_SIDE = 1500  # in cells; a larger grid is thinned, as the picture could not show more
_FREE, _OBSTACLE, _WALL = "white", "#a3abb5", "#22262b"
_ROUTE, _REMOVED = "#0b62c4", "#e0281b"


@style.context("default")
def plot_restored(path: Path, picture: Dataset, planes: Array, found: Blur | None) -> None:
    """Draw a picture's first page before and after, on one scale of shades, and a found blur."""
    channels = {"RGB": 3, "CMYK": 4}.get(picture.colours or "", 1)
    before, after = (
        np.dstack(list(np.asarray(bands[:channels]))) for bands in (picture.bands, planes)
    )
    if before.dtype == np.uint8:
        low, high = 0.0, 255.0
    else:  # Deeper pictures seldom fill their range.
        low, high = float(np.nanmin(before)), float(np.nanmax(before))
    step = thinning(before.shape)
    figure = Figure((1.8 * _INCHES, _INCHES))
    figure.subplots_adjust(wspace=0.03)
    panels = {"Blurred": before, "Restored": after}
    for axes, (title, shades) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        shown = np.clip((shades[::step, ::step] - low) / (high - low or 1), 0, 1)
        if shown.shape[2:] == (4,):  # CMYK
            shown = (1 - shown[..., :3]) * (1 - shown[..., 3:])
        axes.imshow(shown, cmap="gray", vmin=0, vmax=1)
        axes.set_title(title)
        axes.set_axis_off()
    if found:
        inset = axes.inset_axes((1.04, 0, 0.3, 1), anchor="N", xlabel="pixels")
        inset.imshow(found.kernel(), cmap="gray", vmin=0)
        inset.set_title(type(found).__name__)
        inset.yaxis.tick_right()
    save(figure, path)


@style.context("default")
def plot_route(path: Path, obstacles: Array, walls: Array | None, route: Route) -> None:
    """Draw a map with a route and the obstacles to remove."""
    (cells, removed), step = route, thinning(obstacles.shape)
    terrain = obstacles.astype(np.uint8)
    key = [Patch(color=_OBSTACLE, label="obstacle")]
    if walls is not None:
        terrain[walls] = 2
        key.append(Patch(color=_WALL, label="wall"))
    for axis in (0, 1):  # The maximum keeps thin obstacles that sampling would miss.
        terrain = np.maximum.reduceat(terrain, range(0, terrain.shape[axis], step), axis)

    figure, axes = grid_axes(obstacles.shape)
    colours = ListedColormap([_FREE, _OBSTACLE, _WALL])
    extent = -0.5, terrain.shape[1] * step - 0.5, terrain.shape[0] * step - 0.5, -0.5
    axes.imshow(terrain, cmap=colours, vmin=0, vmax=2, aspect="auto", extent=extent)
    marks = axes.plot(*cells.T[::-1], color=_ROUTE, linewidth=1.8, label="route")
    for label, at, marker, colour in [
        ("start", cells[:1], "o", _ROUTE),
        ("goal", cells[-1:], "s", _ROUTE),
        ("remove", removed, "X", _REMOVED),
    ]:
        marks += axes.plot(*at.T[::-1], marker, color=colour, label=label, clip_on=False)
        marks[-1].set(markersize=9, markeredgecolor="white", markeredgewidth=0.7, zorder=3)
    axes.legend(handles=[*marks, *key], loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.set_title(f"Removals: {len(removed)}    Length: {route.length:.6g}", pad=10)
    save(figure, path)


def thinning(shape: tuple[int, ...]) -> int:
    return -(-max(shape[:2]) // _MAX_SIDE)


def grid_axes(shape: tuple[int, ...]) -> tuple[Figure, Axes]:
    """Return axes of the grid's proportions. Saving widens the figure to take in the labels."""
    aspect = min(max(shape[0] / shape[1], 1 / _MAX_ASPECT), _MAX_ASPECT)
    figure = Figure((_INCHES / max(aspect, 1), _INCHES * min(aspect, 1)))
    axes = figure.add_axes((0, 0, 1, 1), xlabel="column", ylabel="row")
    axes.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1))
    return figure, axes


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=_DPI, bbox_inches="tight")
