"""`fastgrid sites`: where a disk collects the most."""

from pathlib import Path

from fastgrid import geo
from fastgrid._convolve.stencil import DECAYS
from fastgrid._io import formats
from fastgrid.cli._options import counting_number
from fastgrid.cli._places import length, parser_for, run


def main(argv: list[str]) -> None:
    parser = parser_for(
        "sites",
        "Find where a disk collects the most.",
        "population.tif --radius 2km --count 5 --plot sites.png",
    )
    add = parser.add_argument
    add("--count", type=counting_number, default=1, metavar="N", help="sites to find (default: 1)")
    add("--allowed", type=Path, metavar="FILE", help="where a site may stand: a grid or features")
    add("--spacing", type=length, metavar="S", help="least distance apart (default: 2R)")
    add("--decay", choices=DECAYS, default="inverse", help="how weight falls (default: 1/(1+d))")
    add("--field", type=Path, metavar="OUT", help="write every sum: " + " ".join(formats.FIELDS))
    run(parser, argv, geo.sites)
