"""ROS occupancy maps: a YAML file that names a picture and says which shades are free."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fastgrid._io.dataset import Dataset, from_obstacles
from fastgrid._io.errors import naming

_LUMA = (0.299, 0.587, 0.114)


def read(path: Path) -> Dataset:
    """Each cell that nav2's map server would not call free is an obstacle."""
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError("not valid YAML: " + " ".join(str(error).split())) from error
    if not isinstance(settings, dict) or not settings.get("image"):
        raise ValueError("not a ROS map: it names no image")
    mode = str(settings.get("mode", "trinary")).lower()
    if mode not in ("trinary", "scale", "raw"):
        raise ValueError(f"mode must be trinary, scale or raw, not {mode!r}")
    negate = settings.get("negate", 0)
    if negate not in (0, 1, "0", "1"):
        raise ValueError(f"negate must be 0 or 1, not {negate!r}")
    threshold = _free_threshold(settings)

    source = path.parent / str(settings["image"])
    with naming(source):
        reader = "tiff" if source.suffix.lower() in (".tif", ".tiff") else "pillow"
        picture = import_module(f"fastgrid._io.{reader}").read(source)
        if picture.colours not in ("grey", "RGB") or picture.white is None or picture.pages > 1:
            raise ValueError("is not one page of 8-bit or 16-bit grey or RGB, as a ROS map is")
    weights = _LUMA if picture.colours == "RGB" else [1]
    luma = sum(weight * np.asarray(picture.bands[k]) for k, weight in enumerate(weights))
    grey = np.rint(luma * (255 / picture.white))
    if picture.inverted:
        grey = 255 - grey
    if mode == "raw":  # The shade is the occupancy in percent.
        obstacles = grey != 0
    else:
        obstacles = (grey if int(negate) else 255 - grey) / 255 > threshold
    if picture.alphas:
        obstacles |= picture.alphas[0] < picture.white
    return from_obstacles(obstacles, sources=[source])


def _free_threshold(settings: dict[str, Any]) -> float:
    value = settings.get("free_thresh", "missing")
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"free_thresh must be a number from 0 to 1, not {value}")
