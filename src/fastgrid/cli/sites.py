"""`fastgrid sites`: where on a raster, table or picture a disk collects the most."""

import argparse
import json
from pathlib import Path

import numpy as np

from fastgrid._convolve.blocks import cut, with_halo
from fastgrid._convolve.stencil import DECAYS
from fastgrid._io import formats
from fastgrid._io.dataset import Array, Cells, LazyCells, Window
from fastgrid._io.errors import check_suffix, naming
from fastgrid._sites.arguments import as_disk
from fastgrid._sites.disk import Disk
from fastgrid.cli import _report, _scene
from fastgrid.cli._options import note
from fastgrid.cli._progress import Progress
from fastgrid.sites import Site, best_sites


def main(argv: list[str]) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    _scene.check_units(parser, args)
    if args.field:
        check_suffix(args.field, formats.FIELDS)

    with Progress("reading") as progress, naming(args.file):
        scene, radius = _scene.read_scene(args, [], [args.field]), args.radius.size
        progress.stage = "finding sites"
        options = {"spacing": args.spacing and args.spacing.size, "allowed": scene.allowed}
        sites = best_sites(
            scene.cells, radius, args.count, decay=args.decay, **options, **scene.geometry
        )
        if not sites:
            raise ValueError("no cell is allowed" if args.allowed else "no cell has data")
        disk = as_disk(scene.grid.shape, radius, args.decay, **scene.geometry)
        records = _report.records_of(sites, scene)
        for record, site in zip(records, sites, strict=True):
            is_plain = args.decay == "uniform"
            record["within"] = site.value if is_plain else _total_within(disk, scene.cells, site)

        if args.out:
            _report.write_sites(args.out, records, scene)
        if args.field:
            field = _field(disk, scene.cells, progress, "writing the field")
            formats.write(args.field, scene.grid._replace(bands=[field]))
        if args.plot:
            from fastgrid.cli.maps import plot_sites

            plot_sites(
                args.plot, scene, _field(disk, scene.cells, progress, "drawing"), sites, radius
            )

    print(json.dumps(records) if args.json else _report.table_of(records))
    if len(sites) < args.count:
        scene.notes.append(f"found {len(sites)} of {args.count} sites; no more fit")
    for message in scene.notes:
        note("sites", message)


def _total_within(disk: Disk, cells: Cells, site: Site) -> float:
    if not (spans := list(disk.spans_around(site.row, site.col))):
        return 0.0
    rows, starts, stops = zip(*((row, span.start, span.stop) for row, span in spans), strict=True)
    top, left = int(min(rows)), min(starts)
    window = cells[top : int(max(rows)) + 1, left : max(stops)]
    parts = [window[row - top, span.start - left : span.stop - left] for row, span in spans]
    return float(np.nansum(np.concatenate(parts), dtype=np.float64))


def _field(disk: Disk, cells: Cells, progress: Progress, stage: str) -> LazyCells:
    def read(window: Window) -> Array:
        progress.stage = f"{stage}, {window[0].start / disk.shape[0]:.0%}"
        block = with_halo(window, disk.shape, disk.reach)
        return disk.block_field(block, False, None, cells[block.outer])

    return LazyCells(
        disk.shape, float, read, [block.inner for block in cut(disk.shape, disk.reach)]
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid sites",
        description="Find the cells where a disk collects the most.",
        epilog="example: fastgrid sites population.tif --radius 2km --count 5 --plot sites.png",
    )
    _scene.add_options(parser)
    add = parser.add_argument
    add("--spacing", type=_scene.length, metavar="S", help="least distance apart (default: 2R)")
    add(
        "--decay",
        choices=DECAYS,
        default="inverse",
        help="how a cell's weight falls with its distance d (default: inverse, 1/(1+d))",
    )
    add("--field", type=Path, metavar="OUT", help="write every sum: " + " ".join(formats.FIELDS))
    return parser
