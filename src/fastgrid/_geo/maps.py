"""An answer's map, in the coordinates of its people, with each disk as it lies on the ground."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, style
from matplotlib.artist import Artist
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D

from fastgrid._arguments.arrays import Floats
from fastgrid._earth import EARTH_RADIUS
from fastgrid._geo.answers import Answer
from fastgrid._geo.people import Grid, People, Points, RegularGrid
from fastgrid._geo.regions import Shapes
from fastgrid._geo.ruler import PlaneRuler, convert, narrowest_arc, outermost
from fastgrid._io.dataset import Array, Cells, LazyCells
from fastgrid._io.figures import figure_of, save_figure
from fastgrid._io.georeference import full_turn
from fastgrid._sites.runs import Tree

INCHES = 7  # the longer side
MAX_SIDE = 700  # in cells; a larger grid is thinned, as the picture could not show more
MAX_NUMBERED = 30  # sites
SPARSE = 0.01  # If a smaller share of the cells have people, those are drawn as dots too.

NEW_COLOUR = "#0b62c4"
OLD_COLOUR = "#22262b"
MISSING_COLOUR = "#e4e4e4"
ALLOWED_COLOUR = "#6f6f6f"
BARRED_COLOUR = "#6f6f6f80"
# These leave out the palest shades, in which a thin population would not show.
LEFT_OUT_COLOURS = ListedColormap(colormaps["OrRd"](np.linspace(0.15, 1, 128)))
COVERED_COLOURS = ListedColormap(colormaps["Greens"](np.linspace(0.15, 1, 128)))


@style.context("default")
def draw(answer: Answer, path: Path | None) -> Figure:
    people, allowed, area = answer.people, answer.allowed, answer.study.area
    existing = answer.coverage.existing if answer.coverage else np.empty((2, 0))
    chart = Map(people, answer.study.is_georeferenced)
    if answer.decay and isinstance(people, RegularGrid):
        colours = colormaps["viridis"].with_extremes(bad=MISSING_COLOUR)
        sums = chart.thinned(people, people.field(answer.decay))
        chart.add_colour_bar(chart.image(sums, cmap=colours), "sum over the disk")
    else:
        _draw_people(chart, people, np.hstack([existing, answer.xy]))

    if isinstance(allowed, Shapes):
        chart.outline(allowed, label="allowed", color=ALLOWED_COLOUR, linewidth=0.7)
    elif allowed and isinstance(people, Grid):
        is_allowed = chart.thinned(people, allowed.cells(people)) > 0
        chart.shade(~is_allowed, BARRED_COLOUR)
        chart.key.append(Patch(color=BARRED_COLOUR, label="not allowed"))
    if area:
        chart.outline(area, label="area", color=OLD_COLOUR, linewidth=1, linestyle="--")

    chart.mark(existing, "existing site", OLD_COLOUR, "s")
    chart.mark(answer.xy, "new site" if answer.coverage else "site", NEW_COLOUR, "o")
    if answer.xy.shape[1] <= MAX_NUMBERED:
        chart.number(answer.xy, NEW_COLOUR)
    chart.axes.set_title(_title_of(answer))
    chart.add_legend()
    if path:
        save_figure(chart.figure, path)
    return chart.figure


def _title_of(answer: Answer) -> str:
    if answer.coverage and answer.coverage.total:
        _, total, before, covered = answer.coverage
        return f"Covered: {before / total:.1%} before, {covered / total:.1%} after"
    count = answer.xy.shape[1]
    return "1 site" if count == 1 else f"{count:,} sites"


def _draw_people(chart: "Map", people: People, sites: Floats) -> None:
    """Show who is within reach of a site, and who is left out."""
    if isinstance(people, Grid):
        weights = chart.thinned(people, people.cells)
        rows, cols = (np.indices(weights.shape) + 0.5) * chart.thinning - 0.5
        xy = people.georeference.centres(rows, cols)
        chart.shade(np.isnan(weights), MISSING_COLOUR)
    else:
        assert isinstance(people, Points)
        xy, weights = people.xy, people.weights
    disks = Tree(people.to_space(xy).reshape(-1, 3)).runs(people.to_space(sites), people.reach)
    is_covered = disks.counts(weights.size).reshape(weights.shape) > 0
    is_peopled = weights > 0
    # Populations have long tails, which a plain scale would leave blank.
    top = np.quantile(weights[is_peopled], 0.995) if is_peopled.any() else 1
    scale = PowerNorm(0.4, 0, top)

    def paint(is_shown: Array, colours: ListedColormap) -> ScalarMappable:
        look = {"cmap": colours, "norm": scale}
        if isinstance(people, Points):
            dot_size = np.clip(3e4 / weights.size, 2, 20)
            return chart.dots(xy[:, is_shown], weights[is_shown], dot_size, **look)
        image = chart.image(np.where(is_shown, weights, np.nan), **look)
        if is_shown.mean() < SPARSE:
            chart.dots(xy[:, is_shown], weights[is_shown], 14, **look)
        return image

    chart.add_colour_bar(paint(is_peopled & ~is_covered, LEFT_OUT_COLOURS), "left out")
    paint(is_peopled & is_covered, COVERED_COLOURS)
    chart.key.append(Patch(color=COVERED_COLOURS(0.5), label="covered"))


class Map:
    """Axes that fit the people, and the ways to draw on them."""

    def __init__(self, people: People, is_georeferenced: bool) -> None:
        self.people = people
        self.turn = full_turn(people.ruler.crs)
        self.thinning = math.ceil(max(people.shape) / MAX_SIDE)  # cells to the side of a pixel
        self.key: list[Artist] = []
        self.middle = 0.0  # the x to which longitudes are brought near
        x, y = self._extremes()
        west, east = np.nanmin(x), np.nanmax(x)
        south, north = np.nanmin(y), np.nanmax(y)
        self.bounds = west, south, east, north
        self.middle = (west + east) / 2

        aspect = (north - south) / (east - west)
        if self.turn:  # A degree of longitude shrinks with the cosine of the latitude.
            aspect /= max(math.cos((south + north) * math.pi / self.turn), 0.05)
        self.figure = figure_of(aspect, INCHES)
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(west, east), ylim=(south, north))
        self.axes.set_autoscale_on(False)
        self.axes.ticklabel_format(style="plain", useOffset=False)
        self.axes.locator_params("x", nbins=max(round(6 / max(aspect, 1)), 2))
        if not is_georeferenced:
            self.axes.set(xlabel="column", ylabel="row")
            self.axes.yaxis.set_major_formatter(lambda y, _: f"{0 - y:g}")  # -y would print "-0".
        elif self.turn:
            self.axes.set(xlabel="longitude", ylabel="latitude")
        else:
            self.axes.set(xlabel="x", ylabel="y")

    def _extremes(self) -> Floats:
        """What must fit: a raster's corners, or the disks around the outermost points."""
        if isinstance(self.people, Grid):
            return self.people.mesh(2).reshape(2, -1)
        assert isinstance(self.people, Points)
        x, y = self.people.xy
        if self.turn:
            self.middle = sum(narrowest_arc(x)) / 2
        return np.vstack(self._rims(outermost(np.array([self._near(x), y])))).T

    def _near(self, x: Floats) -> Floats:
        """Take longitudes the way round that is nearest to the map."""
        return x - self.turn * np.rint((x - self.middle) / self.turn) if self.turn else x

    def _rims(self, xy: Floats) -> list[Floats]:
        """For each place, the vertices of its disk's rim."""
        people = self.people
        centres = people.to_space(xy)[:, None]
        if isinstance(people.ruler, PlaneRuler):
            east, north = np.eye(2, 3)
            # A rim that lies far outside the picture would take for ever to stroke.
            radius = min(people.reach, 4 * people.cell_side * sum(people.shape))
        else:
            east = np.cross((0, 1e-9, 1), centres)  # The tilt gives the poles an east too.
            north = np.cross(centres, east)
            east /= np.linalg.norm(east, axis=2, keepdims=True)
            north /= np.linalg.norm(north, axis=2, keepdims=True)
            # The rim is a circle about a point beneath the place.
            angle = min(people.radius.size / EARTH_RADIUS, math.pi)
            centres = centres * math.cos(angle)
            radius = EARTH_RADIUS * math.sin(angle)
        bearings = np.linspace(0, math.tau, 73)[:, None]
        directions = east * np.sin(bearings) + north * np.cos(bearings)
        x, y = people.from_space(centres + radius * directions)
        if self.turn:
            x = np.unwrap(x, period=self.turn)
            x += self._near(x[:, :1]) - x[:, :1]
        return list(np.stack([x, y], axis=2))

    def thinned(self, grid: Grid, cells: Cells) -> Floats:
        """The largest value in each pixel's square of cells, so that a lone town still shows."""
        step = self.thinning
        pixels = np.full([math.ceil(side / step) for side in grid.shape], np.nan)
        own_windows = cells.windows if isinstance(cells, LazyCells) else ()
        for window in own_windows or grid.windows:
            part = cells[window].astype(float)
            for axis, span in enumerate(window):
                # The window may begin in the middle of a square.
                starts = np.arange(-(span.start % step), part.shape[axis], step).clip(0)
                part = np.fmax.reduceat(part, starts, axis)
            top, left = window[0].start // step, window[1].start // step
            target = pixels[top : top + part.shape[0], left : left + part.shape[1]]
            np.fmax(target, part, out=target)
        return pixels

    def image(self, pixels: Floats, **look: Any) -> ScalarMappable:
        """Draw a grid that has been thinned."""
        matrix = np.reshape([*self.people.georeference.transform, 0, 0, 1], (3, 3))
        transform = Affine2D().scale(self.thinning) + Affine2D(matrix) + self.axes.transData
        extent = 0, pixels.shape[1], pixels.shape[0], 0
        return self.axes.imshow(pixels, aspect="auto", extent=extent, transform=transform, **look)

    def shade(self, is_shaded: Array, colour: str) -> None:
        self.image(np.where(is_shaded, 1, np.nan), cmap=ListedColormap([colour]))

    def dots(self, xy: Floats, values: Floats, size: float, **look: Any) -> ScalarMappable:
        """The largest values are drawn on top."""
        order = np.argsort(values)
        x, y = xy[:, order]
        return self.axes.scatter(self._near(x), y, size, values[order], linewidths=0, **look)

    def outline(self, region: Shapes, **look: Any) -> None:
        import shapely

        lines = region.shapes.copy()
        lines[region.polygons] = shapely.boundary(lines[region.polygons])
        coordinates, parents = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
        x, y = convert(coordinates.T, region.crs, region.people_crs)
        x = self._near(x)
        is_point = np.bincount(parents)[parents] == 1
        if is_point.any():
            self.key += self.axes.plot(x[is_point], y[is_point], "+", markersize=4, **look)
        if not is_point.all():
            # NaN lifts the pen between shapes, and where one goes round the back of the world.
            is_break = np.diff(parents) != 0
            if self.turn:
                is_break |= abs(np.diff(x)) > self.turn / 2
            x, y = np.insert([x, y], np.flatnonzero(is_break) + 1, np.nan, axis=1)
            self.key += self.axes.plot(x, y, **look)

    def mark(self, xy: Floats, label: str, colour: str, marker: str) -> None:
        """Draw sites with their disks. The more there are, the finer they are drawn."""
        xy = xy[:, self._may_show(xy)]
        if not xy.size:
            return
        weight = np.clip((MAX_NUMBERED / xy.shape[1]) ** 0.4, 0.3, 1)
        rims = self._rims(xy)
        if self.turn:  # A disk that crosses the date line shows on both sides.
            shifts = np.array([[-self.turn, 0], [0, 0], [self.turn, 0]])
            rims = [rim + shift for rim in rims for shift in shifts]
        self.axes.add_collection(LineCollection(rims, color=colour, linewidth=1.2 * weight))
        (dots,) = self.axes.plot(self._near(xy[0]), xy[1], marker, label=label, color=colour)
        dots.set(markersize=7 * weight, markeredgecolor="white", markeredgewidth=weight)
        self.key.append(dots)

    def number(self, xy: Floats, colour: str) -> None:
        halo = withStroke(linewidth=2.6, foreground="white")
        x, y = self._near(xy[0]), xy[1]
        for k in np.flatnonzero(self._may_show(xy)):
            text = self.axes.annotate(str(k + 1), (x[k], y[k]), (4, 4), textcoords="offset points")
            text.set(color=colour, weight="bold", path_effects=[halo])

    def _may_show(self, xy: Floats) -> Array:
        """Which places are no farther outside the map than its own width and height."""
        west, south, east, north = self.bounds
        across = abs(self._near(xy[0]) - self.middle) / (east - west)
        up = abs(xy[1] - (south + north) / 2) / (north - south)
        may_show: Array = (across < 1.5) & (up < 1.5)
        return may_show

    def add_colour_bar(self, painted: ScalarMappable, label: str) -> None:
        self.figure.colorbar(painted, label=label, cax=self.axes.inset_axes((1.03, 0, 0.035, 1)))

    def add_legend(self) -> None:
        below = (0.5, -0.6 / self.figure.get_figheight())
        self.figure.legend(
            handles=self.key, loc="upper center", bbox_to_anchor=below, ncols=5, frameon=False
        )
