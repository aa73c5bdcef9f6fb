"""`fastgrid sites`: where on a raster, table or picture a disk collects the most."""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

from fastgrid._convolve.blocks import cut, with_halo
from fastgrid._convolve.stencil import DECAYS
from fastgrid._io import formats, masks
from fastgrid._io.dataset import Dataset, LazyCells
from fastgrid._io.errors import check_suffix, naming
from fastgrid._sites.arguments import as_disk
from fastgrid.cli._options import check_outputs, counting_number, note, real_number
from fastgrid.cli._progress import Progress
from fastgrid.sites import Site, best_sites


class _Length(NamedTuple):
    size: float
    in_metres: bool


def main(argv: list[str]) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.spacing and args.spacing.in_metres != args.radius.in_metres:
        parser.error("give --radius and --spacing both in cells, or both in m or km")
    if args.field:
        check_suffix(args.field, formats.FIELDS)

    with Progress("reading") as progress, naming(args.file):
        grid = formats.read(args.file)
        cells, allowed, inputs = grid.band(args.band, args.nodata), None, [args.file, *grid.sources]
        if args.allowed:
            with naming(args.allowed):
                mask = formats.read(args.allowed)
                masks.check_aligned(mask, grid)
                allowed = masks.allowed_of(mask)
            inputs += [args.allowed, *mask.sources]
        check_outputs(inputs, [args.field], args.plot)
        radius = args.radius.size
        cell_size = _cell_metres(grid) if args.radius.in_metres else (1.0, 1.0)
        progress.stage = "finding sites"
        sites = best_sites(
            cells,
            radius,
            args.count,
            spacing=args.spacing and args.spacing.size,
            allowed=allowed,
            decay=args.decay,
            cell_size=cell_size,
        )
        if not sites:
            raise ValueError("no cell is allowed" if args.allowed else "no cell has data")

        if args.field or args.plot:
            disk = as_disk(grid.shape, radius, args.decay, cell_size, None)
            windows = [block.inner for block in cut(grid.shape, disk.reach)]

            def sums_in(window):
                block = with_halo(window, grid.shape, disk.reach)
                return disk.block_field(block, False, None, cells[block.outer])

            field = LazyCells(grid.shape, float, sums_in, windows)
        if args.field:
            nodata = args.nodata if grid.nodata is None else grid.nodata
            formats.write(
                args.field, Dataset([field], georeference=grid.georeference, nodata=nodata)
            )
        if args.plot:
            from fastgrid.cli.plots import plot_sites

            plot_sites(args.plot, field, sites, radius, cell_size)

    records = [_record(site, grid) for site in sites]
    print(json.dumps(records) if args.json else _table(records))
    if len(sites) < args.count:
        note("sites", f"found {len(sites)} of {args.count} sites; no more fit")
    if args.radius.in_metres and grid.georeference and grid.georeference.is_mercator:
        note(
            "sites",
            "distances are in Mercator metres, which shrink on the ground towards the poles",
        )


def _cell_metres(grid: Dataset) -> tuple[float, float]:
    if grid.georeference is None:
        raise ValueError("is not georeferenced, so give distances in cells")
    return grid.georeference.cell_metres(grid.shape[0])


def _record(site: Site, grid: Dataset) -> dict[str, float]:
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
    add("file", type=Path, metavar="FILE", help=" ".join(formats.FORMATS))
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
        help="write every cell's sum: " + " ".join(formats.FIELDS),
    )
    add("--plot", type=Path, metavar="PNG", help="draw the sums with the sites and their disks")
    add("--json", action="store_true", help="print the sites as JSON")
    return parser
