"""The columns of features: picking by one, weighing by one, and handing them back."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from fastgrid._arguments.arrays import Floats
from fastgrid._io.delimited import LABEL_HEADINGS, looks_numeric
from fastgrid._io.features import Features
from fastgrid._io.points import as_numbers, words_of

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import Series

WEIGHT_WORDS = {"pop", "population", "people", "weight", "count", "demand", "value"}
SAMPLED_CELLS = 1000  # of a column of text, to tell whether it is meant as numbers
LISTED_VALUES = 12  # of a column, in an error


def names_of(frame: "GeoDataFrame") -> list[Hashable]:
    """The names of the features' own columns."""
    return [name for name in frame.columns if name != frame.geometry.name]


def records_of(frame: "GeoDataFrame") -> list[dict[str, Any]]:
    """Each feature's own columns, with None for a missing value."""
    records: list[dict[str, Any]] = [{} for _ in range(len(frame))]
    for name in names_of(frame):
        values = frame[name].astype(object).where(frame[name].notna(), None)
        key = str(name)
        for record, value in zip(records, values, strict=True):
            record[key] = value
    return records


def picked(frame: "GeoDataFrame", only: str) -> "GeoDataFrame":
    """The features with a value in a column, given as COLUMN=VALUE."""
    name, equals, value = (part.strip() for part in only.partition("="))
    names = {str(each).casefold(): each for each in names_of(frame)}
    if not equals or name.casefold() not in names:
        known = list(names.values())
        raise ValueError(
            f"has no column {name!r}; give --only as COLUMN=VALUE, with one of {known}"
        )
    texts = frame[names[name.casefold()]].astype(object).map(_as_typed)
    is_picked = texts.str.strip() == value
    if not is_picked.any():
        examples = sorted(set(texts))[:LISTED_VALUES]
        raise ValueError(f"no feature has {name} = {value!r}; some have {examples}")
    return frame[is_picked]


def _as_typed(cell: object) -> str:
    """A value as someone would type it, so 3 rather than 3.0."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def weight_column(frame: "GeoDataFrame", weight: str | int | None, is_lattice: bool) -> Hashable:
    """The name of the column that weighs the points, or None if each counts once."""
    numeric = [name for name in names_of(frame) if _holds_numbers(frame[name])]
    if weight is not None:
        for name in numeric:
            if str(name).casefold() == str(weight).casefold():
                return name
        if weight not in (1, "1"):
            raise ValueError(f"give --weight one of its columns of numbers, {numeric}, or 1")
        return None
    if not numeric:
        return None
    if is_lattice and len(numeric) == 1 and not LABEL_HEADINGS.fullmatch(str(numeric[0])):
        return numeric[0]
    named_as_weights = [name for name in numeric if words_of(str(name)) & WEIGHT_WORDS]
    if len(named_as_weights) != 1:
        raise ValueError(
            f"has the columns of numbers {numeric}; give --weight NAME, or --weight 1 to count "
            "each point once"
        )
    return named_as_weights[0]


def _holds_numbers(column: "Series") -> bool:
    """Text counts if half of it is numbers, so that a stray word cannot hide the weights."""
    if column.dtype.kind != "O":
        return column.dtype.kind in "iuf"
    sample = column.dropna()[:SAMPLED_CELLS]
    numeric = [cell for cell in sample if looks_numeric(str(cell))]
    return len(numeric) > 0 and 2 * len(numeric) >= len(sample)


def numbers_in(features: Features, name: Hashable) -> Floats:
    """A column, with NaN where a number is missing. The parts of a feature share its number."""
    column = features.frame[name]
    if column.dtype.kind == "O":
        texts = column.astype(object).fillna("").map(str)
        values = as_numbers(column.index, texts, features.delimiter)
    else:
        values = column.to_numpy(float, na_value=np.nan)
    parts = np.bincount(column.index)[column.index]
    shares: Floats = values / parts
    return shares
