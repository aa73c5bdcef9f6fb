"""GeoJSON points and polygons."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fastgrid._io.dataset import LONLAT, Array, Dataset, Features
from fastgrid._io.georeference import as_crs


def read(path: Path) -> Dataset:
    points: list[Array] = [np.empty((0, 2))]
    polygons = []
    place = "its top level"
    try:
        root = json.loads(path.read_text(encoding="utf-8-sig"))
        # Before RFC 7946 a file could name its system, and QGIS still does.
        crs = root["crs"]["properties"]["name"] if root.get("crs") else LONLAT
        crs = LONLAT if crs.endswith(("CRS84", ":4326")) else as_crs(crs)
        for number, feature in enumerate(root.get("features", [root]), 1):
            place = f"feature {number}"
            for kind, coordinates in _parts(feature):
                if kind == "Point":
                    points.append(_positions([coordinates], crs))
                elif kind == "Polygon":
                    polygons.append([_positions(ring, crs) for ring in coordinates])
                else:
                    raise ValueError(f"is a {kind}, not a point or a polygon")
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    except UnicodeDecodeError:
        raise
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{place}: {error}") from None
    except (LookupError, TypeError, AttributeError):
        raise ValueError(f"{place}: not GeoJSON, or a coordinate is missing") from None
    x, y = np.concatenate(points).T
    return Dataset([], features=Features(x, y, crs, polygons=list(filter(None, polygons))))


def write_points(path: Path, records: list[dict[str, float]]) -> None:
    """Each record has "lon" and "lat"; the rest are its properties."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [record["lon"], record["lat"]]},
            "properties": {key: record[key] for key in record if key not in ("lon", "lat")},
        }
        for record in records
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, indent=1))


def _parts(shape: Any) -> Iterator[tuple[str, Any]]:
    kind = shape["type"]
    if kind in ("Feature", "GeometryCollection"):
        for part in [shape["geometry"]] if kind == "Feature" else shape["geometries"]:
            yield from _parts(part)
    elif kind.startswith("Multi"):
        yield from ((kind.removeprefix("Multi"), part) for part in shape["coordinates"])
    else:
        yield kind, shape["coordinates"]


def _positions(coordinates: Any, crs: Any) -> Array:
    positions = np.array([(each[0], each[1]) for each in coordinates], float).reshape(-1, 2)
    if not (len(positions) and (abs(positions) <= ((360, 90) if crs is LONLAT else 1e15)).all()):
        raise ValueError("a coordinate is missing, or is no longitude and latitude")
    return positions
