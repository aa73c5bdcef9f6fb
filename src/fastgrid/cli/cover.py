"""`fastgrid cover`: place sites to reach the most, given those already there."""

import argparse
from pathlib import Path

from fastgrid import geo
from fastgrid.cli._options import counting_number, real_number
from fastgrid.cli._places import parser_for, run


def main(argv: list[str]) -> None:
    parser = parser_for(
        "cover",
        "Place sites so that as much as possible lies within a radius of one.",
        "people.tif --radius 5km --count 10 --existing clinics.csv",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--count", type=counting_number, metavar="N", help="sites to add (default: 1)")
    add("--share", type=_share, metavar="P%", help="add the fewest sites that cover so much")
    add = parser.add_argument
    add("--existing", type=Path, metavar="FILE", help="the sites already there")
    add("--allowed", type=Path, metavar="FILE", help="where a site may stand: a grid or features")
    run(parser, argv, geo.cover)


def _share(text: str) -> float:
    share = real_number(text.removesuffix("%"))
    if text.endswith("%"):
        share /= 100
    if not 0 < share <= 1:
        raise argparse.ArgumentTypeError(f"expected a share such as 90% or 0.9, not {text!r}")
    return share
