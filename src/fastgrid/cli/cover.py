"""`fastgrid cover`: place sites to reach the most, given those already there."""

import argparse
import json
from pathlib import Path

import numpy as np

from fastgrid._io import formats, regrid
from fastgrid._io.dataset import Array
from fastgrid._io.errors import naming
from fastgrid._io.georeference import on_grid
from fastgrid.cli import _report, _scene
from fastgrid.cli._options import note
from fastgrid.cli._progress import Progress
from fastgrid.sites import cover


def main(argv: list[str]) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    _scene.check_units(parser, args)

    with Progress("reading") as progress, naming(args.file):
        scene = _scene.read_scene(args, [args.existing] if args.existing else [], [])
        existing = _existing(args.existing, scene) if args.existing else np.empty((0, 2))
        progress.stage = "placing sites"
        options = {"existing": existing, "allowed": scene.allowed, **scene.geometry}
        result = cover(scene.cells, args.radius.size, args.count, **options)
        records = _report.records_of(result.sites, scene)
        if args.out:
            _report.write_sites(args.out, records, scene)
        if args.plot:
            from fastgrid.cli.maps import plot_cover

            progress.stage = "drawing"
            plot_cover(args.plot, scene, result, existing, args.radius.size)

    if args.json:
        print(json.dumps(result._asdict() | {"sites": records}))
    else:
        print(_report.table_of(records).replace("value", " adds", 1))
        for label, covered in ("before", result.before), ("after ", result.covered):
            share = covered / result.total if result.total else 0
            print(f"covered {label}  {share:6.1%}  {covered:.10g} of {result.total:.10g}")
    if len(records) < args.count:
        scene.notes.append(f"placed {len(records)} of {args.count} sites; more would add nothing")
    for message in scene.notes:
        note("cover", message)


def _existing(path: Path, scene: _scene.Scene) -> Array:
    with naming(path):
        features = formats.read(path, [".geojson", ".csv"]).features
        if features is None or features.polygons:
            raise ValueError("expected points: GeoJSON, or a table with lon and lat, or x and y")
        places = regrid.located(features, scene.own, scene.grid)
    if count := (~on_grid(places, scene.grid.shape)).sum():
        scene.notes.append(f"{count} of {len(places)} existing sites lie off the grid")
    on_the_map: Array = places[np.isfinite(places).all(axis=1)]
    return on_the_map


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastgrid cover",
        description="Place sites so that as much as possible lies within a radius of one.",
        epilog="example: fastgrid cover people.tif --radius 5km --count 10 --existing clinics.csv",
    )
    _scene.add_options(parser)
    parser.add_argument("--existing", type=Path, metavar="FILE", help="the sites already there")
    return parser
