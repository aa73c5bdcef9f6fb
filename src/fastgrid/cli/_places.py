"""What `within`, `sites` and `cover` share: their options, and how they print."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastgrid import geo
from fastgrid._geo.ruler import length_of
from fastgrid._io import formats, vectors
from fastgrid._io.errors import check_suffix
from fastgrid.cli._options import check_outputs, counting_number, note
from fastgrid.cli._progress import Progress

INPUTS = ("people", "at", "existing", "allowed", "area")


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


def answer(parser: argparse.ArgumentParser, argv: list[str], ask: Callable[..., geo.Plan]) -> None:
    """Call `ask` with the options, write the outputs, and print."""
    options = vars(parser.parse_args(argv))
    out, plot, field, as_json = (
        options.pop(name, None) for name in ("out", "plot", "field", "json")
    )
    options["only"], *others = options["only"] or [None]
    if others:
        parser.error("give --only once; for several features, save them as a file of their own")
    lengths = filter(None, map(options.get, ("radius", "spacing", "cell")))
    if len({length_of(text, "").in_metres for text in lengths}) > 1:
        parser.error("give --radius, --spacing and --cell all with a unit, or all without")
    for path, suffixes in (out, vectors.OUTPUTS), (field, formats.FIELDS):
        if path:
            check_suffix(path, suffixes)
    check_outputs(list(filter(None, map(options.get, INPUTS))), [field, out], plot)

    with Progress("counting") as progress:
        plan = ask(**options)
        progress.stage = "writing"
        for path, write in (out, plan.save), (field, plan.save_field), (plot, plan.plot):
            if path:
                write(path)
    totals = {"before": plan.before, "covered": plan.covered, "total": plan.total}
    if as_json:
        print(
            json.dumps(
                plan.sites if plan.total is None else {"sites": plan.sites} | totals, default=str
            )
        )
    elif plan.total is None:
        print(_table(plan.sites, "value"))
    else:
        print(_table(plan.sites, "adds"))
        for label, covered in ("before", plan.before or 0), ("after ", plan.covered or 0):
            share = covered / (plan.total or 1)
            print(f"covered {label}  {share:6.1%}  {covered:.10g} of {plan.total:.10g}")
    for message in plan.notes:
        note(ask.__name__, message)


def _table(records: list[dict[str, Any]], value: str) -> str:
    """With the columns of the places last."""
    rows = []
    for rank, record in enumerate(records, 1):
        ours = [
            (value if key == "value" else key, cell)
            for key, cell in record.items()
            if key != "place"
        ]
        rows.append([("site", rank), *ours, *record.get("place", {}).items()])
    lines = [[name for name, _ in rows[0]] if rows else ["site"]]
    lines += [[_text(cell, 12 if name in ("x", "y") else 10) for name, cell in row] for row in rows]
    lines[0] = [_text(name, 0) for name in lines[0]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


def _text(cell: Any, digits: int) -> str:
    """A file's text may not steer the terminal."""
    text = f"{cell:.{digits}g}" if isinstance(cell, float) else "" if cell is None else str(cell)
    return "".join(letter if letter.isprintable() else " " for letter in text)
