"""Print and write the sites that `sites` and `cover` find."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastgrid._io import geojson, points
from fastgrid._io.dataset import LONLAT
from fastgrid._io.georeference import convert
from fastgrid._io.output import replacing
from fastgrid.cli._scene import Scene
from fastgrid.sites import Site

Records = list[dict[str, float]]


def records_of(sites: Sequence[Site], scene: Scene) -> Records:
    """In the file's own rows, columns and coordinates."""
    rows, cols, values = np.reshape(sites, (-1, 3)).T
    own, searched = scene.own.georeference, scene.grid.georeference
    if own and searched and own is not searched:
        places = own.cells(
            *convert(*searched.centres(rows, cols), searched.crs, own.crs), scene.own.shape
        )
        rows, cols = np.rint(places).T.clip(0, np.subtract(scene.own.shape, 1)).T
    columns = {"row": rows.astype(int), "col": cols.astype(int), "value": values}
    if own:
        columns["x"], columns["y"] = own.centres(rows, cols)
    return [{key: column[k].item() for key, column in columns.items()} for k in range(len(sites))]


def table_of(records: Records) -> str:
    rows = [["site", *(records[0] if records else ())]]
    for rank, record in enumerate(records, 1):
        rows.append([str(rank), *(f"{number:.10g}" for number in record.values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def write_sites(path: Path, records: Records, scene: Scene) -> None:
    records = [{"site": rank, **record} for rank, record in enumerate(records, 1)]
    if (own := scene.own.georeference) and own.crs:
        x, y = (np.array([record[key] for record in records]) for key in "xy")
        for record, lon, lat in zip(records, *convert(x, y, own.crs, LONLAT), strict=True):
            if np.isnan(lon):
                raise ValueError(f"site {record['site']} has no longitude and latitude")
            record |= {"lon": float(lon - 360 * np.rint(lon / 360)), "lat": float(lat)}
    with replacing(path) as draft:
        if path.suffix.lower() == ".geojson":
            geojson.write_points(draft, records)
        else:
            points.write_points(draft, records, list(records[0]) if records else ["row", "col"])
