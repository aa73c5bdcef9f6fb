"""A plan's map, in the coordinates of its people, with each disk as it lies on the ground."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, style
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D

from fastgrid._arguments.arrays import Floats
from fastgrid._earth import EARTH_RADIUS
from fastgrid._geo.people import Grid, People, Points
from fastgrid._geo.regions import Shapes
from fastgrid._geo.regrid import narrowest_arc
from fastgrid._geo.ruler import convert
from fastgrid._io.dataset import Array, Cells
from fastgrid._io.georeference import full_turn
from fastgrid._io.output import replacing
from fastgrid._sites import runs

INCHES, DPI = 7, 110  # of the longer side
MAX_SIDE = 700  # in cells; a larger grid is thinned, as the picture could not show more
MAX_NUMBERED = 30
NEW, OLD, MISSING, BARRED, LINE = "#0b62c4", "#22262b", "#e4e4e4", "#6f6f6f80", "#6f6f6f"
HALO = [withStroke(linewidth=2.6, foreground="white")]
# Without the palest shades, in which a thin population would not show.
LEFT_OUT, REACHED = (
    ListedColormap(colormaps[name](np.linspace(0.15, 1, 128))) for name in ("OrRd", "Greens")
)


class Map:
    def __init__(self, people: People, is_placed: bool) -> None:
        self.people, self.turn, self.key = people, full_turn(people.ruler.crs), list[Any]()
        if isinstance(people, Grid):
            x, y = people.samples(2).reshape(2, -1)
        else:
            assert isinstance(people, Points)
            self.middle = np.mean(narrowest_arc(people.xy[0])) if self.turn else 0
            xy = np.array([self.near(people.xy[0]), people.xy[1]])
            x, y = np.vstack(self.rims(xy[:, np.r_[xy.argmin(axis=1), xy.argmax(axis=1)]])).T
        self.bounds = np.nanmin(x), np.nanmax(x), np.nanmin(y), np.nanmax(y)
        west, east, south, north = self.bounds
        self.middle = (west + east) / 2
        squeeze = max(math.cos((south + north) * math.pi / self.turn), 0.05) if self.turn else 1
        aspect = np.clip((north - south) / (east - west) / squeeze, 1 / 8, 8)
        self.figure = Figure((INCHES / max(aspect, 1), INCHES * min(aspect, 1)))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(west, east), ylim=(south, north))
        self.axes.ticklabel_format(style="plain", useOffset=False)
        self.axes.locator_params("x", nbins=max(round(6 / max(aspect, 1)), 2))
        names = ("longitude", "latitude") if self.turn else ("x", "y")
        if not is_placed:
            names = "column", "row"
            self.axes.yaxis.set_major_formatter(lambda y, _: f"{0 - y:g}")
        self.axes.set(xlabel=names[0], ylabel=names[1], autoscale_on=False)

    def near(self, x: Floats) -> Floats:
        """Longitudes the way round that is nearest to the map."""
        return x - self.turn * np.rint((x - self.middle) / self.turn) if self.turn else x

    def rims(self, xy: Floats) -> list[Floats]:
        people, bearings = self.people, np.linspace(0, math.tau, 73)[:, None]
        centres = people.to_space(xy)[:, None]
        # A rim that lies far outside the picture would take for ever to stroke.
        offset = min(people.reach, 4 * people.unit * sum(people.shape))
        east, north = np.eye(2, 3)
        if not people.ruler.unit:
            east = np.cross((0, 1e-9, 1), centres)
            north = np.cross(centres, east)
            east, north = (
                each / np.linalg.norm(each, axis=2, keepdims=True) for each in (east, north)
            )
            arc = min(people.radius.size / EARTH_RADIUS, math.pi)
            centres, offset = centres * math.cos(arc), EARTH_RADIUS * math.sin(arc)
        x, y = people.from_space(
            centres + offset * (east * np.sin(bearings) + north * np.cos(bearings))
        )
        if self.turn:
            x = np.unwrap(x, period=self.turn)
            x += self.near(x[:, :1]) - x[:, :1]
        return list(np.stack([x, y], axis=2))

    def shown(self, cells: Cells) -> tuple[Floats, Floats, Floats]:
        """x, y and the largest value of each square of cells, so that a lone town still shows."""
        grid = self.people
        assert isinstance(grid, Grid)
        self.step = step = -(-max(grid.shape) // MAX_SIDE)
        out = np.full(-(-np.array(grid.shape) // step), np.nan)
        for window in getattr(cells, "windows", ()) or grid.windows:
            part = cells[window].astype(float)
            for axis, span in enumerate(window):
                starts = np.arange(-(span.start % step), part.shape[axis], step).clip(0)
                part = np.fmax.reduceat(part, starts, axis)
            target = out[window[0].start // step :, window[1].start // step :][
                : len(part), : part.shape[1]
            ]
            np.fmax(target, part, out=target)
        x, y = grid.georeference.centres(*(np.indices(out.shape) + 0.5) * step - 0.5)
        return x, y, out

    def paint(self, x: Floats, y: Floats, values: Array, label: str = "", **look: Any) -> None:
        """As an image, and as dots if few cells have a value."""
        is_shown = ~np.isnan(values)
        if values.ndim == 2:
            matrix = np.vstack([np.reshape(self.people.georeference.transform, (2, 3)), [0, 0, 1]])
            to_map = Affine2D().scale(self.step) + Affine2D(matrix) + self.axes.transData
            extent = 0, values.shape[1], len(values), 0
            painted: Any = self.axes.imshow(
                values, aspect="auto", extent=extent, transform=to_map, **look
            )
        if values.ndim == 1 or ("norm" in look and is_shown.mean() < 0.01):
            order = np.argsort(values[is_shown])
            size = np.clip(3e4 / values.size, 2, 20) if values.ndim == 1 else 14
            dots = [each[is_shown][order] for each in (self.near(x), y, values)]
            painted = self.axes.scatter(dots[0], dots[1], size, dots[2], linewidths=0, **look)
        if label:
            self.figure.colorbar(
                painted, label=label, cax=self.axes.inset_axes((1.03, 0, 0.035, 1))
            )

    def outline(self, shapes: Shapes, label: str, **look: Any) -> None:
        import shapely

        lines = shapes.shapes.copy()
        lines[shapes.polygons] = shapely.boundary(lines[shapes.polygons])
        coordinates, parents = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
        x, y = convert(coordinates.T, shapes.own, shapes.crs)
        x, is_point = self.near(x), np.bincount(parents)[parents] == 1
        breaks = (
            np.flatnonzero(np.diff(parents) | (abs(np.diff(x)) > (self.turn or np.inf) / 2)) + 1
        )
        if is_point.any():
            self.key += self.axes.plot(x[is_point], y[is_point], "+", ms=4, label=label, **look)
        if not is_point.all():
            self.key += self.axes.plot(*np.insert([x, y], breaks, np.nan, 1), label=label, **look)

    def mark(self, xy: Floats, label: str, colour: str, marker: str) -> None:
        """Only the sites whose disks may show. The more there are, the finer they are drawn."""
        west, east, south, north = self.bounds
        x, y = self.near(xy[0]), xy[1]
        ranks = np.flatnonzero(
            (abs(x - self.middle) < 1.5 * (east - west))
            & (abs(2 * y - south - north) < 3 * (north - south))
        )
        if not len(ranks):
            return
        weight = np.clip((MAX_NUMBERED / len(ranks)) ** 0.4, 0.3, 1)
        rims = self.rims(xy[:, ranks])
        if self.turn:  # One that crosses the date line shows on both sides.
            rims = [rim + np.array([k * self.turn, 0]) for rim in rims for k in (-1, 0, 1)]
        self.axes.add_collection(LineCollection(rims, color=colour, linewidth=1.2 * weight))
        look: dict[str, Any] = {"color": colour, "mec": "white", "mew": weight, "ms": 7 * weight}
        self.key += self.axes.plot(x[ranks], y[ranks], marker, label=label, **look)
        for k in ranks if colour == NEW and len(x) <= MAX_NUMBERED else ():
            text = self.axes.annotate(str(k + 1), (x[k], y[k]), (4, 4), textcoords="offset points")
            text.set(color=colour, weight="bold", path_effects=HALO)


@style.context("default")
def draw(plan: Any, path: Path | None) -> Figure:
    people, region, area = plan._people, plan._region, plan._study.area
    chart, is_grid = Map(people, plan._study.is_placed), isinstance(people, Grid)
    if plan._decay and is_grid and people.geometry is not None:
        colours = colormaps["viridis"].with_extremes(bad=MISSING)
        chart.paint(*chart.shown(people.field(plan._decay)), "sum over the disk", cmap=colours)
    else:
        _paint_people(chart, people, np.c_[plan._existing, plan._xy])
    if isinstance(region, Shapes):
        chart.outline(region, "allowed", color=LINE, linewidth=0.7)
    elif region and is_grid:
        x, y, flags = chart.shown(region.cells(people))
        chart.paint(x, y, np.where(flags > 0, np.nan, 1), cmap=ListedColormap([BARRED]))
        chart.key.append(Patch(color=BARRED, label="not allowed"))
    if area:
        chart.outline(area, "area", color=OLD, linewidth=1, linestyle="--")
    chart.mark(plan._existing, "existing site", OLD, "s")
    chart.mark(plan._xy, "site" if plan.total is None else "new site", NEW, "o")

    title = f"{len(plan.sites):,} site{'s' * (len(plan.sites) != 1)}"
    if plan.total:
        title = (
            f"Covered: {plan.before / plan.total:.1%} before, {plan.covered / plan.total:.1%} after"
        )
    chart.axes.set_title(title)
    below = (0.5, -0.6 / chart.figure.get_figheight())
    chart.figure.legend(
        handles=chart.key, loc="upper center", bbox_to_anchor=below, ncols=5, frameon=False
    )
    if path:
        with replacing(path) as draft:
            chart.figure.savefig(draft, format="png", dpi=DPI, bbox_inches="tight")
    return chart.figure


def _paint_people(chart: Map, people: Any, sites: Floats) -> None:
    """Who is within reach of a site, and who is left out."""
    if isinstance(people, Grid):
        x, y, values = chart.shown(people.cells)
        chart.paint(x, y, np.where(np.isnan(values), 1, np.nan), cmap=ListedColormap([MISSING]))
    else:
        (x, y), values = people.xy, people.weights
    disks = runs.Tree(people.to_space(np.array([x, y])).reshape(-1, 3)).runs(
        people.to_space(sites), people.reach
    )
    is_reached = disks.counts(values.size).reshape(values.shape) > 0
    values = np.where(values > 0, values, np.nan)
    # Populations have long tails, which a plain scale would leave blank.
    scale = PowerNorm(0.4, 0, np.quantile(values[values > 0], 0.995) if (values > 0).any() else 1)
    chart.paint(x, y, np.where(is_reached, np.nan, values), "left out", cmap=LEFT_OUT, norm=scale)
    chart.paint(x, y, np.where(is_reached, values, np.nan), cmap=REACHED, norm=scale)
    chart.key.append(Patch(color=REACHED(0.5), label="covered"))
