"""An answer as the user sees it: its records, and the files and the map that show them."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgrid._geo import columns
from fastgrid._geo.answers import Answer
from fastgrid._geo.binning import Bins
from fastgrid._geo.people import RegularGrid
from fastgrid._geo.ruler import convert, lonlat
from fastgrid._io import formats, vectors
from fastgrid._io.dataset import Array, RasterDataset
from fastgrid._io.errors import FileError, check_suffix, naming
from fastgrid._io.features import as_column
from fastgrid._io.georeference import as_wkt
from fastgrid._io.output import check_output, replacing

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.figure import Figure

# A user's column of one of these names gets a prefix. A GeoPackage keeps the last three for itself.
RESERVED_NAMES = {
    *("site", "row", "col", "value", "within", "x", "y", "lon", "lat"),
    *("fid", "geom", "geometry"),
}


class Plan:
    """Sites or places, with exact counts.

    Attributes
    ----------
    sites : list of dict
        The records that ``--json`` prints.
    total, before, covered : float or None
        For `cover`: all who count, those near an existing site, and those near any site.
    notes : list of str
        What the command says beside the result, such as the rows that were skipped.
    """

    __module__ = "fastgrid.geo"

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._study = answer.study
        self.sites = _records_of(answer)
        self.notes = answer.study.notes
        coverage = answer.coverage
        self.total = coverage.total if coverage else None
        self.before = coverage.before if coverage else None
        self.covered = coverage.covered if coverage else None

    def __repr__(self) -> str:
        return f"<Plan of {len(self.sites):,} sites>"

    def to_geopandas(self) -> "GeoDataFrame":
        """Return the sites as a GeoDataFrame, in the coordinates of the people."""
        import geopandas

        table = {name: as_column(values) for name, values in self._table().items()}
        geometry = geopandas.points_from_xy(*self._answer.xy)
        crs = as_wkt(self._study.crs) if self._study.crs else None
        return geopandas.GeoDataFrame(table, geometry=geometry, crs=crs)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the sites, with the columns of `to_geopandas`.

        Parameters
        ----------
        path : path
            A .gpkg, .geojson or .csv file. An older file is replaced.

        Raises
        ------
        ValueError
            If the file is an input or cannot be written, or its format needs coordinates that the
            people do not have.
        """
        path = self._checked_output(path, vectors.OUTPUTS)
        suffix = path.suffix.lower()
        if suffix == ".geojson" and not self._study.crs:
            raise FileError(path, "GeoJSON needs a coordinate system; give --crs, or write .csv")
        if suffix == ".gpkg" and not self._study.is_georeferenced:
            raise FileError(path, "the grid has no map coordinates; write .csv")
        with replacing(path) as draft:
            if suffix == ".csv":
                vectors.write_csv(draft, self._table())
            elif suffix == ".geojson":
                vectors.write_geojson(draft, self.to_geopandas())
            else:
                vectors.write_geopackage(draft, self.to_geopandas(), replaced=path)

    def save_field(self, path: str | PathLike[str]) -> None:
        """Write the sum around every cell, under the decay of `sites`, or else with none.

        Parameters
        ----------
        path : path
            A GeoTIFF, .asc, .npy or table. An older file is replaced.

        Raises
        ------
        ValueError
            If the file is an input or cannot be written.
        """
        path = self._checked_output(path, formats.FIELDS)
        grid = self._answer.people
        if not isinstance(grid, RegularGrid):
            with naming(path):
                grid = Bins(grid).grid
            side = grid.cell_side
            self.notes.append(f"the field is on a grid of its own, with cells of {side:.3g}")
        georeference = grid.georeference if self._study.is_georeferenced else None
        field = grid.field(self._answer.decay or "uniform")
        formats.write(path, RasterDataset([field], georeference, self._study.nodata))

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """Draw a map of the people, with each disk as it lies on the ground.

        Parameters
        ----------
        path : path, optional
            A .png file to write it to.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        ValueError
            If the file is an input or cannot be written.
        """
        from fastgrid._geo.maps import draw

        return draw(self._answer, None if path is None else self._checked_output(path, [".png"]))

    def _checked_output(self, name: str | PathLike[str], suffixes: Collection[str]) -> Path:
        path = Path(name)
        check_suffix(path, suffixes)
        check_output(path, self._study.sources.paths)
        return path

    def _table(self) -> dict[str, list[Any]]:
        """The records by columns: ours, and then those of the features that they stand on."""
        table: dict[str, list[Any]] = {"site": list(range(1, len(self.sites) + 1))}
        for key in self.sites[0] if self.sites else ("row", "col"):
            if key != "place":
                table[key] = [site[key] for site in self.sites]
        if self._study.crs:
            lon, lat = convert(self._answer.xy, self._study.crs, lonlat())
            table["lon"] = (lon - 360 * np.rint(lon / 360)).tolist()
            table["lat"] = lat.tolist()

        places = [site.get("place", {}) for site in self.sites]
        for name in places[0] if places else ():
            taken = RESERVED_NAMES | {label.lower() for label in table}
            label = name
            while label.lower() in taken:
                label = f"place_{label}"
            table[label] = [place.get(name) for place in places]
        return table


def _records_of(answer: Answer) -> list[dict[str, Any]]:
    is_georeferenced = answer.study.is_georeferenced
    table: dict[str, Array] = {}
    if answer.values is not None or not is_georeferenced:
        table["row"], table["col"] = _cells_of(answer)
    if answer.values is not None:
        table["value"] = answer.values
    if is_georeferenced:
        table["x"], table["y"] = answer.xy
    if answer.within is not None:
        table["within"] = answer.within

    lists = {key: column.tolist() for key, column in table.items()}
    if answer.stood_on is not None:
        lists["place"] = columns.records_of(answer.stood_on)
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _cells_of(answer: Answer) -> Array:
    """The rows and the columns of the sites, on the grid of all the people."""
    study = answer.study
    georeference = study.everyone.georeference
    xy = convert(answer.xy, study.crs, georeference.crs)
    cells = georeference.cells(xy, study.everyone.shape)
    # With no x and y in a record, only these can say where between cells a place is.
    if not study.is_georeferenced and (cells % 1).any():
        return cells
    return np.floor(cells + 0.5).astype(int)
