"""ROS occupancy maps: a YAML file that names a picture and says which shades are free."""

from pathlib import Path
from typing import Any

import yaml

from fastgrid._io.errors import naming
from fastgrid._io.grid import Array
from fastgrid._io.pillow import read_picture


def read_ros(path: Path) -> Array:
    """Return True for each cell that is not known to be free."""
    settings = _settings(path)
    mode = str(settings.get("mode", "trinary")).lower()
    if mode not in ("trinary", "scale", "raw"):
        raise ValueError(f"mode must be trinary, scale or raw, not {mode!r}")
    negate = settings.get("negate", 0)
    if negate not in (0, 1, "0", "1"):
        raise ValueError(f"negate must be 0 or 1, not {negate!r}")
    free, occupied = _threshold(settings, "free_thresh"), _threshold(settings, "occupied_thresh")

    source = picture_path(path)
    with naming(source):
        image = read_picture(source)
        shade = image.brightness() / image.white
    obstacles: Array
    if mode == "raw":  # The shade, out of 255, is the occupancy in percent.
        obstacles = shade * 255 >= 0.5
    else:
        occupancy = shade if int(negate) else 1 - shade
        obstacles = (occupancy >= free) | (occupancy > occupied)
    if image.alpha is not None:
        obstacles |= image.alpha < image.white
    return obstacles


def picture_path(path: Path) -> Path:
    return path.parent / str(_settings(path)["image"])


def _settings(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError("not valid YAML: " + " ".join(str(error).split())) from error
    if not isinstance(settings, dict) or not settings.get("image"):
        raise ValueError("not a ROS map: it names no image")
    return settings


def _threshold(settings: dict[str, Any], key: str) -> float:
    try:
        if 0 <= (value := float(settings[key])) <= 1:
            return value
    except (KeyError, TypeError, ValueError):
        pass
    raise ValueError(f"{key} must be a number from 0 to 1, not {settings.get(key, 'missing')}")
