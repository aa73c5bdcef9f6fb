"""ROS occupancy maps: a YAML file that names a picture and says which shades are free."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from fastgrid._io.errors import naming
from fastgrid._io.picture import Contents, Picture, from_obstacles

_LUMA = {"grey": (1.0,), "RGB": (0.299, 0.587, 0.114)}  # each channel's weight in a grey


class _Settings(NamedTuple):
    image: Path
    mode: str
    negate: bool
    free_threshold: float


def read(path: Path) -> Picture:
    """Each cell that nav2's map server would not call free is an obstacle."""
    settings = _read_settings(path)
    with naming(settings.image):
        picture = _read_image(settings.image)
        if (
            not isinstance(picture, Picture)
            or picture.colours not in _LUMA
            or picture.white is None
            or picture.pages > 1
        ):
            raise ValueError("is not one page of 8-bit or 16-bit grey or RGB, as a ROS map is")
    luma = sum(weight * picture.bands[k] for k, weight in enumerate(_LUMA[picture.colours]))
    grey = np.rint(luma * (255 / picture.white))
    if picture.inverted:
        grey = 255 - grey
    if settings.mode == "raw":  # The shade is the occupancy in percent.
        obstacles = grey != 0
    else:
        occupancy = (grey if settings.negate else 255 - grey) / 255
        obstacles = occupancy > settings.free_threshold
    if picture.alphas:
        obstacles |= picture.alphas[0] < picture.white
    return from_obstacles(obstacles)._replace(sources=[settings.image])


def _read_image(path: Path) -> Contents:
    if path.suffix.lower() in (".tif", ".tiff"):
        from fastgrid._io import tiff

        return tiff.read(path)
    from fastgrid._io import pillow

    return pillow.read(path)


def _read_settings(path: Path) -> _Settings:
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
    threshold = _as_threshold(settings.get("free_thresh", "missing"))
    return _Settings(path.parent / str(settings["image"]), mode, int(negate) == 1, threshold)


def _as_threshold(value: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 <= float(value) <= 1:
            return float(value)
    raise ValueError(f"free_thresh must be a number from 0 to 1, not {value}")
