"""A picture in memory, whichever file it came from."""

from typing import NamedTuple

import numpy as np

from fastgrid._io.grid import Array

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".pgm", ".ppm")


class Picture(NamedTuple):
    """Shades of (rows, cols) or (rows, cols, channels), and what is needed to save them again."""

    shades: Array
    alpha: Array | None = None
    cmyk: bool = False
    maxval: int | None = None  # white in the file, where `shades` were stretched to fill a depth
    metadata: tuple[tuple[str, object], ...] = ()

    @classmethod
    def from_channels(cls, pixels: Array) -> "Picture":
        """Take an array laid out as grey, grey and alpha, RGB or RGBA."""
        channels = np.atleast_3d(pixels)
        count = channels.shape[2]
        if count > 4:
            raise ValueError(f"has {count} channels on its last axis; a picture has 1 to 4")
        shades = channels[..., :3] if count > 2 else channels[..., 0]
        return cls(shades, channels[..., -1] if count in (2, 4) else None)

    @property
    def channel_axis(self) -> int | None:
        return -1 if self.shades.ndim == 3 else None

    @property
    def white(self) -> int:
        if self.shades.dtype.kind != "u":
            raise ValueError(f"its {self.shades.dtype} values do not say what is dark")
        return int(np.iinfo(self.shades.dtype).max)

    def brightness(self) -> Array:
        """Return the mean of the channels, from 0 to `white`."""
        if self.cmyk:
            raise ValueError("its colours are CMYK; save it as RGB")
        if self.shades.ndim == 2:
            return self.shades
        red, green, blue = np.moveaxis(self.shades, 2, 0)
        mean: Array = (red.astype(np.float32) + green + blue) / 3
        return mean
