"""What --plot draws of pictures and routes, whatever Matplotlib's settings are."""

import math
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from fastgrid import Defocus, Motion, Route, Shake
from fastgrid._io.dataset import Array
from fastgrid._io.figures import figure_of, save_figure
from fastgrid._io.picture import Picture

_INCHES = 6.5  # the longer side of a panel
_MAX_SIDE = 1500  # in cells; a larger grid is thinned, as the picture could not show more
_FREE_COLOUR = "white"
_OBSTACLE_COLOUR = "#a3abb5"
_WALL_COLOUR = "#22262b"
_ROUTE_COLOUR = "#0b62c4"
_REMOVED_COLOUR = "#e0281b"


@style.context("default")
def plot_restored(
    path: Path, picture: Picture, restored: Array, found: Defocus | Motion | Shake | None
) -> None:
    """Draw a picture's first page before and after, on one scale of shades, and a found blur."""
    before = np.dstack(picture.bands[: picture.colour_channels])
    after = np.moveaxis(np.asarray(restored[: picture.colour_channels]), 0, 2)
    if before.dtype == np.uint8:
        low, high = 0.0, 255.0
    else:  # Deeper pictures seldom fill their range.
        low, high = float(np.nanmin(before)), float(np.nanmax(before))
    step = _thinning(picture.shape)

    figure = Figure((1.8 * _INCHES, _INCHES))
    figure.subplots_adjust(wspace=0.03)
    left, right = figure.subplots(1, 2)
    for axes, title, shades in (left, "Blurred", before), (right, "Restored", after):
        shown = np.clip((shades[::step, ::step] - low) / (high - low or 1), 0, 1)
        if picture.colours == "CMYK":
            shown = (1 - shown[..., :3]) * (1 - shown[..., 3:])
        axes.imshow(shown, cmap="gray", vmin=0, vmax=1)
        axes.set_title(title)
        axes.set_axis_off()
    if found:
        inset = right.inset_axes((1.04, 0, 0.3, 1), anchor="N", xlabel="pixels")
        inset.imshow(found.kernel(), cmap="gray", vmin=0)
        inset.set_title(type(found).__name__)
        inset.yaxis.tick_right()
    save_figure(figure, path)


@style.context("default")
def plot_route(path: Path, obstacles: Array, walls: Array | None, route: Route) -> None:
    """Draw a map with a route and the obstacles to remove."""
    rows, cols = obstacles.shape
    figure = figure_of(rows / cols, _INCHES)
    axes = figure.add_axes((0, 0, 1, 1), xlabel="column", ylabel="row")
    axes.set(xlim=(-0.5, cols - 0.5), ylim=(rows - 0.5, -0.5))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1))
    terrain_key = _draw_terrain(axes, obstacles, walls)

    cells, removed = route
    key = axes.plot(cells[:, 1], cells[:, 0], color=_ROUTE_COLOUR, linewidth=1.8, label="route")
    for label, marked, marker, colour in [
        ("start", cells[:1], "o", _ROUTE_COLOUR),
        ("goal", cells[-1:], "s", _ROUTE_COLOUR),
        ("remove", removed, "X", _REMOVED_COLOUR),
    ]:
        (marks,) = axes.plot(marked[:, 1], marked[:, 0], marker, color=colour, label=label)
        marks.set(markersize=9, markeredgecolor="white", markeredgewidth=0.7)
        marks.set(zorder=3, clip_on=False)
        key.append(marks)
    axes.legend(
        handles=[*key, *terrain_key], loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    axes.set_title(f"Removals: {len(removed)}    Length: {route.length:.6g}", pad=10)
    save_figure(figure, path)


def _draw_terrain(axes: Axes, obstacles: Array, walls: Array | None) -> list[Patch]:
    """Draw the obstacles and the walls, and return their entries in the legend."""
    colours = ListedColormap([_FREE_COLOUR, _OBSTACLE_COLOUR, _WALL_COLOUR])
    terrain = obstacles.astype(np.uint8)  # indices of those colours
    key = [Patch(color=_OBSTACLE_COLOUR, label="obstacle")]
    if walls is not None:
        terrain[walls] = 2
        key.append(Patch(color=_WALL_COLOUR, label="wall"))
    step = _thinning(terrain.shape)
    for axis in 0, 1:  # The maximum keeps thin obstacles that sampling would miss.
        terrain = np.maximum.reduceat(terrain, range(0, terrain.shape[axis], step), axis)
    extent = -0.5, terrain.shape[1] * step - 0.5, terrain.shape[0] * step - 0.5, -0.5
    axes.imshow(terrain, cmap=colours, vmin=0, vmax=2, aspect="auto", extent=extent)
    return key


def _thinning(shape: tuple[int, ...]) -> int:
    """The cells along the side of one pixel of the plot."""
    return math.ceil(max(shape) / _MAX_SIDE)
