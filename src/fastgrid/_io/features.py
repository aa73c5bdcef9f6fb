"""Features: the points, lines and polygons of a file of places, each with its own columns."""

from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


class Axes(Enum):
    """What the header of a table calls its coordinates."""

    LONLAT = auto()
    XY = auto()
    WKT = auto()
    CELLS = auto()  # x is the column, and y is minus the row


class Features(NamedTuple):
    """A GeoDataFrame, and what else is known if it was read from a table.

    The frame's index says where in the file each feature is. It is named "line" or "feature".
    """

    frame: "GeoDataFrame"
    axes: Axes | None = None
    axis_names: frozenset[str] = frozenset()  # the headings of the coordinates, casefolded
    delimiter: str | None = ","  # It implies a decimal mark. A workbook has none.


def numbered(frame: "GeoDataFrame") -> Features:
    """The features of a frame that has no lines, counted from 1."""
    return Features(frame.set_axis(range(1, len(frame) + 1)).rename_axis("feature"))


def as_column(values: list[Any]) -> Any:
    """Values for a frame, with None for a missing one.

    Left to itself, pandas would turn whole numbers with gaps into floats, and round the long ones.
    """
    import pandas

    if pandas.api.types.infer_dtype(values) not in ("integer", "boolean") or None not in values:
        return values
    try:
        return pandas.array(values)
    except (OverflowError, TypeError):  # They pass 64 bits.
        return pandas.array(values, object)
