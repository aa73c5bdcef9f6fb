"""Pictures, and the ways between a picture and plain bands of numbers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastgrid._io.dataset import WHOLE, Array, Cells, RasterDataset, with_missing
from fastgrid._io.errors import check_size
from fastgrid._limits import MAX_PIXELS

_COLOUR_CHANNELS = {"grey": 1, "bands": 1, "RGB": 3, "CMYK": 4}


class Tags(NamedTuple):
    """What a file says beside its pixels, which is carried to an output."""

    icc_profile: bytes | None = None
    dpi: tuple[float, ...] | None = None
    tiff_options: Mapping[str, Any] = {}  # for `tifffile.imwrite`


class Picture(NamedTuple):
    """One or more pages of pixels, upright."""

    bands: Sequence[Array]  # the channels of each page in turn, without alpha
    colours: str  # "grey", "RGB" or "CMYK"; or "bands" for several channels of grey
    pages: int = 1
    alphas: Sequence[Array] = ()  # one for each page, or none
    white: int | None = None  # the largest value that a shade can have, if the file says
    inverted: bool = False  # whether zero is white
    tags: Tags = Tags()
    is_array: bool = False  # whether it came as plain numbers, whose type implies no range
    sources: Sequence[Path] = ()  # the other files that were read

    @property
    def shape(self) -> tuple[int, ...]:
        return self.bands[0].shape

    @property
    def channels(self) -> int:
        """The bands in a page."""
        return len(self.bands) // self.pages

    @property
    def colour_channels(self) -> int:
        """How many of a page's first bands make its colour."""
        return _COLOUR_CHANNELS[self.colours]

    def band(self, number: int | None = None) -> Cells:
        return as_dataset(self).band(number)

    def pixels(self) -> Array:
        """Everything, as (pages, rows, cols, channels), with alpha as the last channel."""
        pages = []
        for page in range(self.pages):
            bands = self.bands[page * self.channels : (page + 1) * self.channels]
            pages.append(np.dstack([*bands, *self.alphas[page : page + 1]]))
        return np.stack(pages)


Contents = RasterDataset | Picture  # what a file of cells holds


def from_pixels(pixels: Array, colours: str, has_alpha: bool) -> Picture:
    """Undo `Picture.pixels`."""
    pages = np.moveaxis(pixels, 3, 1)
    alphas = []
    if has_alpha:
        alphas = list(pages[:, -1])
        pages = pages[:, :-1]
    bands = [band for page in pages for band in page]
    return Picture(bands, colours, len(pages), alphas)


def from_obstacles(obstacles: Array) -> Picture:
    """A drawing of a map, with its obstacles in black."""
    return Picture([obstacles.view(np.uint8)], "grey", white=1, inverted=True)


def as_dataset(contents: Contents) -> RasterDataset:
    """The values that are stored. A fully transparent pixel is a missing cell."""
    if isinstance(contents, RasterDataset):
        return contents
    if not contents.alphas:
        return RasterDataset(contents.bands)
    bands = [
        _where_visible(band, contents.alphas[k // contents.channels])
        for k, band in enumerate(contents.bands)
    ]
    return RasterDataset(bands)


def _where_visible(band: Array, alpha: Array) -> Cells:
    return with_missing(band, lambda _, window: alpha[window] == 0)


def as_picture(contents: Contents) -> Picture:
    """A picture to filter: zero is black, and the shades fill the range of their type."""
    if isinstance(contents, RasterDataset):
        return _from_dataset(contents)
    check_size((*contents.shape, contents.pages), MAX_PIXELS)
    if contents.white is not None:
        return _stretched(contents, contents.white)
    if contents.inverted:
        raise ValueError(f"has white as zero, but no black in {contents.bands[0].dtype} values")
    return contents


def _from_dataset(dataset: RasterDataset) -> Picture:
    """The bands are channels. Of 2 or 4, the last is alpha."""
    if dataset.is_map:
        raise ValueError(
            "is a GeoTIFF or the like, which as a picture would lose its place and nodata"
        )
    check_size(dataset.shape, MAX_PIXELS)
    bands = [band[WHOLE] for band in dataset.bands]
    if len(bands) > 4:
        raise ValueError(f"has {len(bands)} channels on its last axis; a picture has 1 to 4")
    alphas = [bands.pop()] if len(bands) in (2, 4) else []
    colours = "RGB" if len(bands) == 3 else "grey"
    return Picture(bands, colours, alphas=alphas, is_array=True)


def _stretched(picture: Picture, white: int) -> Picture:
    full = np.iinfo(picture.bands[0].dtype).max

    def stretch(shades: Array) -> Array:
        if white == full:
            return shades
        return np.rint(shades * (full / white)).astype(shades.dtype)

    bands = [stretch(white - band if picture.inverted else band) for band in picture.bands]
    alphas = [stretch(alpha) for alpha in picture.alphas]
    return picture._replace(bands=bands, alphas=alphas, white=full, inverted=False)
