"""`fastgrid sites`: where on a raster, table or picture a disk collects the most."""

import argparse
import json
import math
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from fastgrid._convolve.stencil import DECAYS
from fastgrid._io import masks, values
from fastgrid._io.errors import check_suffix, naming
from fastgrid._io.grid import Blocks, Grid
from fastgrid.cli._options import check_outputs, counting_number, real_number
from fastgrid.cli._progress import Progress
from fastgrid.sites import Site, best_sites, sum_blocks


class _Length(NamedTuple):
    size: float
    in_metres: bool


def main(argv: list[str]) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.spacing and args.spacing.in_metres != args.radius.in_metres:
        parser.error("give --radius and --spacing both in cells, or both in m or km")
    if args.field:
        check_suffix(args.field, values.FIELD_SUFFIXES)
    check_outputs([args.file, *masks.files_behind(args.allowed)], args.field, args.plot)

    with (
        Progress("reading") as progress,
        values.open_values(args.file, args.band, args.nodata) as grid,
        masks.open_allowed(args.allowed, grid) if args.allowed else nullcontext() as allowed,
        naming(args.file),
    ):
        radius = args.radius.size
        cell_size = _cell_metres(grid) if args.radius.in_metres else (1.0, 1.0)
        progress.stage = "finding sites"
        sites = best_sites(
            grid.cells,
            radius,
            args.count,
            spacing=args.spacing and args.spacing.size,
            allowed=allowed,
            decay=args.decay,
            cell_size=cell_size,
        )
        if not sites:
            raise ValueError("no cell is allowed" if args.allowed else "no cell has data")

        def field(stage: str) -> Blocks:
            done = 0
            for block in sum_blocks(grid.cells, radius, decay=args.decay, cell_size=cell_size):
                done += block[1].size
                progress.stage = f"{stage}, {done / math.prod(grid.cells.shape):.0%}"
                yield block

        if args.field:
            values.write_field(args.field, grid, lambda: field("writing the field"))
        if args.plot:
            from fastgrid.cli.plots import plot_sites

            plot_sites(args.plot, grid.cells.shape, field("drawing"), sites, radius, cell_size)

    records = [_record(site, grid) for site in sites]
    print(json.dumps(records) if args.json else _table(records))
    if len(sites) < args.count:
        _note(f"found {len(sites)} of {args.count} sites; no more fit")
    if args.radius.in_metres and grid.georeference and grid.georeference.is_mercator:
        _note("distances are in Mercator metres, which shrink on the ground towards the poles")


def _cell_metres(grid: Grid) -> tuple[float, float]:
    if grid.georeference is None:
        raise ValueError("is not georeferenced, so give distances in cells")
    return grid.georeference.cell_metres(grid.cells.shape[0])


def _record(site: Site, grid: Grid) -> dict[str, float]:
    record = {"row": site.row, "col": site.col, "value": site.value}
    if grid.georeference:
        record["x"], record["y"] = grid.georeference.centre(site.row, site.col)
    return record


def _table(records: list[dict[str, float]]) -> str:
    rows = [["site", *records[0]]]
    for rank, record in enumerate(records, 1):
        rows.append([str(rank), *(f"{number:.10g}" for number in record.values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def _note(message: str) -> None:
    print(f"fastgrid sites: note: {message}", file=sys.stderr)


def _length(text: str) -> _Length:
    try:
        for unit, metres in (("km", 1000), ("m", 1)):
            if text.lower().endswith(unit):
                return _Length(real_number(text[: -len(unit)]) * metres, in_metres=True)
        return _Length(real_number(text), in_metres=False)
    except argparse.ArgumentTypeError:
        message = f"expected a length such as 12.5 (cells), 1500m or 2km, not {text!r}"
        raise argparse.ArgumentTypeError(message) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid sites",
        description="Find the cells where a disk collects the most.",
        epilog="example: fastgrid sites population.tif --radius 2km --count 5 --plot sites.png",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=" ".join(values.SUFFIXES))
    add("--radius", type=_length, required=True, metavar="R", help="in cells, or as 1500m or 2km")
    add("--count", type=counting_number, default=1, metavar="N", help="sites to find (default: 1)")
    add("--spacing", type=_length, metavar="S", help="least distance between sites (default: 2R)")
    add(
        "--decay",
        choices=DECAYS,
        default="inverse",
        help="how a cell's weight falls with its distance d (default: inverse, 1/(1+d))",
    )
    add("--allowed", type=Path, metavar="FILE", help="non-zero or white where a site may stand")
    add("--nodata", type=float, metavar="V", help="a value that marks missing cells")
    add("--band", type=counting_number, metavar="N", help="which of several bands, from 1")
    add(
        "--field",
        type=Path,
        metavar="OUT",
        help="write every cell's sum: " + " ".join(values.FIELD_SUFFIXES),
    )
    add("--plot", type=Path, metavar="PNG", help="draw the sums with the sites and their disks")
    add("--json", action="store_true", help="print the sites as JSON")
    return parser
