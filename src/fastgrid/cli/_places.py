"""What `within`, `sites` and `cover` share: their options, and how they print."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastgrid import geo
from fastgrid._arguments.lengths import length_of
from fastgrid._io import formats, vectors
from fastgrid._io.errors import check_suffix
from fastgrid.cli._options import check_outputs, counting_number, note
from fastgrid.cli._progress import Progress

_INPUTS = ("people", "at", "existing", "allowed", "area")
_LENGTHS = ("radius", "spacing", "cell")


def length(text: str) -> str:
    try:
        length_of(text, "it")
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def parser_for(command: str, description: str, example: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"fastgrid {command}",
        description=description,
        epilog=f"example: fastgrid {command} {example}",
    )
    add = parser.add_argument
    add("people", type=Path, metavar="FILE", help="a raster, a picture, a table or a vector file")
    add("--radius", type=length, required=True, metavar="R", help="in cells, or in m, km or mi")
    add("--area", type=Path, metavar="FILE", help="polygons; only those inside count")
    add("--only", action="append", metavar="COLUMN=VALUE", help="which features of the area")
    add("--weight", metavar="NAME", help="the column that weighs the points, or 1")
    add("--columns", metavar="X,Y", help="the columns that hold a table's coordinates")
    add("--cell", type=length, metavar="S", help="of the nominal grid for points (default: R/20)")
    add("--crs", metavar="CRS", help="the coordinate system of a file with none, as EPSG:4326")
    add("--band", type=counting_number, metavar="N", help="which of several bands, from 1")
    add("--nodata", type=float, metavar="V", help="a stored value that marks missing cells")
    add("--out", type=Path, metavar="FILE", help="write the result: " + " ".join(vectors.OUTPUTS))
    add("--plot", type=Path, metavar="PNG", help="draw a map")
    add("--json", action="store_true", help="print the result as JSON")
    return parser


def run(
    parser: argparse.ArgumentParser, argv: list[str], function: Callable[..., geo.Plan]
) -> None:
    """Call a function of `geo` with the options as keywords, write the outputs, and print."""
    options = _parse(parser, argv)
    as_json = options.pop("json")
    out = options.pop("out")
    plot = options.pop("plot")
    field = options.pop("field", None)
    if out:
        check_suffix(out, vectors.OUTPUTS)
    if field:
        check_suffix(field, formats.FIELDS)
    inputs = [options[name] for name in _INPUTS if options.get(name)]
    check_outputs(inputs, [field, out], plot)

    with Progress("counting") as progress:
        plan = function(**options)
        progress.stage = "writing"
        if out:
            plan.save(out)
        if field:
            plan.save_field(field)
        if plot:
            plan.plot(plot)
    print(_as_json(plan) if as_json else _as_text(plan))
    for message in plan.notes:
        note(function.__name__, message)


def _parse(parser: argparse.ArgumentParser, argv: list[str]) -> dict[str, Any]:
    options = vars(parser.parse_args(argv))
    # argparse would keep the last of several silently, which looks like a choice of them all.
    options["only"], *others = options["only"] or [None]
    if others:
        parser.error("give --only once; for several features, save them as a file of their own")
    lengths = [length_of(options[name], name) for name in _LENGTHS if options.get(name)]
    if len({each.in_metres for each in lengths}) > 1:
        parser.error("give --radius, --spacing and --cell all with a unit, or all without")
    return options


def _as_json(plan: geo.Plan) -> str:
    if plan.total is None:
        return json.dumps(plan.sites, default=str)
    totals = {"before": plan.before, "covered": plan.covered, "total": plan.total}
    return json.dumps({"sites": plan.sites, **totals}, default=str)


def _as_text(plan: geo.Plan) -> str:
    if plan.total is None:
        return _table(plan.sites, value_heading="value")
    lines = [_table(plan.sites, value_heading="adds")]
    for label, covered in ("before", plan.before or 0), ("after ", plan.covered or 0):
        share = covered / (plan.total or 1)
        lines.append(f"covered {label}  {share:6.1%}  {covered:.10g} of {plan.total:.10g}")
    return "\n".join(lines)


def _table(records: list[dict[str, Any]], value_heading: str) -> str:
    """A row for each record, with the columns of its place last."""
    columns = [_column("site", list(range(1, len(records) + 1)))]
    first = records[0] if records else {}
    for key in first:
        if key != "place":
            heading = value_heading if key == "value" else key
            columns.append(_column(heading, [record[key] for record in records]))
    for key in first.get("place", {}):
        columns.append(_column(key, [record["place"][key] for record in records]))
    return "\n".join("  ".join(row) for row in zip(*columns, strict=True))


def _column(heading: str, cells: list[Any]) -> list[str]:
    """The heading and the cells as text, aligned to the right."""
    digits = 12 if heading in ("x", "y") else 10
    texts = [_text(cell, digits) for cell in [heading, *cells]]
    width = max(map(len, texts))
    return [text.rjust(width) for text in texts]


def _text(cell: object, digits: int) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return f"{cell:.{digits}g}"
    # Text from a file must not steer the terminal.
    return "".join(letter if letter.isprintable() else " " for letter in str(cell))
