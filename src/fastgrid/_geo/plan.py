"""An answer about places: its records, and the files and the map that show them."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._geo.binning import binned
from fastgrid._geo.people import Grid, People
from fastgrid._geo.regions import Region
from fastgrid._geo.ruler import convert, lonlat
from fastgrid._geo.study import Study
from fastgrid._io import formats, vectors
from fastgrid._io.dataset import Dataset
from fastgrid._io.errors import FileError, check_suffix, naming
from fastgrid._io.output import check_output, replacing

Name = str | PathLike[str]
# A user's column of one of these names gets a prefix. A GeoPackage keeps the last three for itself.
OURS = {"site", "row", "col", "value", "within", "x", "y", "lon", "lat", "fid", "geom", "geometry"}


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

    def __init__(
        self,
        study: Study,
        people: People,
        xy: Floats,
        region: Region | None = None,
        *,
        existing: Floats | None = None,
        decay: str | None = None,
    ) -> None:
        self._study, self._people, self._xy, self._region = study, people, xy, region
        self._existing, self._decay = np.empty((2, 0)) if existing is None else existing, decay
        self.sites: list[dict[str, Any]] = []
        self.notes = study.notes
        self.total: float | None = None
        self.before: float | None = None
        self.covered: float | None = None

    def __repr__(self) -> str:
        return f"<Plan of {len(self.sites):,} sites>"

    def _columns(self) -> dict[str, list[Any]]:
        """Ours, and then those of the places."""
        keys = [key for key in (self.sites[0] if self.sites else ("row", "col")) if key != "place"]
        columns = {"site": list(range(1, len(self.sites) + 1))}
        columns |= {key: [site[key] for site in self.sites] for key in keys}
        if self._study.crs:
            lon, lat = convert(self._xy, self._study.crs, lonlat())
            columns |= {"lon": (lon - 360 * np.rint(lon / 360)).tolist(), "lat": lat.tolist()}
        places = [site.get("place", {}) for site in self.sites]
        for name in next(filter(None, places), ()):
            label = name
            while label.lower() in OURS or label.lower() in map(str.lower, columns):
                label = f"place_{label}"
            columns[label] = [place.get(name) for place in places]
        return columns

    def to_geopandas(self) -> Any:
        """A GeoDataFrame of the sites, in the coordinates of the people."""
        import geopandas

        crs = self._study.crs and self._study.crs.to_wkt(version="WKT2_2019")
        return geopandas.GeoDataFrame(
            self._columns(), geometry=geopandas.points_from_xy(*self._xy), crs=crs
        )

    def _output(self, name: Name, suffixes: Any) -> Path:
        check_suffix(path := Path(name), suffixes)
        check_output(path, self._study.sources.paths)
        return path

    def save(self, path: Name) -> None:
        """Write the sites as .gpkg, .geojson or .csv."""
        path = self._output(path, vectors.OUTPUTS)
        suffix = path.suffix.lower()
        if suffix == ".geojson" and not self._study.crs:
            raise FileError(path, "GeoJSON needs a coordinate system; give --crs, or write .csv")
        if suffix == ".gpkg" and not self._study.is_placed:
            raise FileError(path, "the grid has no map coordinates; write .csv")
        with replacing(path) as draft:
            if suffix == ".csv":
                vectors.write_csv(draft, self._columns())
            else:
                vectors.write(draft, self.to_geopandas(), path)

    def save_field(self, path: Name) -> None:
        """Write the sum around every cell, as a GeoTIFF, .asc, .npy or table."""
        path, grid = self._output(path, formats.FIELDS), self._people
        if not (isinstance(grid, Grid) and grid.geometry is not None):
            with naming(path):
                grid = binned(grid)[0]
            self.notes.append(f"the field is on a grid of its own, with cells of {grid.unit:.3g}")
        georeference = grid.georeference if self._study.is_placed else None
        field = grid.field(self._decay or "uniform")
        formats.write(path, Dataset([field], georeference=georeference, nodata=self._study.nodata))

    def plot(self, path: Name | None = None) -> Any:
        """Draw a map, and return its Matplotlib figure. With a path, also write it as a PNG."""
        from fastgrid._geo.maps import draw

        return draw(self, None if path is None else self._output(path, [".png"]))


def records_of(
    study: Study, xy: Floats, values: dict[str, Any], places: list[Any]
) -> list[dict[str, Any]]:
    """`values` has a "value" or a "within" for each place, or both."""
    grid, columns = study.everyone, {}
    if "value" in values or not study.is_placed:
        own = convert(xy, study.crs, grid.georeference.crs)
        cells = grid.georeference.cells(own, grid.shape)
        # Where there are no coordinates, only these can say where between cells a place is.
        is_exact = not study.is_placed and (cells % 1).any()
        columns["row"], columns["col"] = cells if is_exact else np.floor(cells + 0.5).astype(int)
    if "value" in values:
        columns["value"] = values["value"]
    if study.is_placed:
        columns["x"], columns["y"] = xy
    if "within" in values:
        columns["within"] = values["within"]
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    for record, place in zip(records, places, strict=True):
        if place is not None:
            record["place"] = place
    return records
