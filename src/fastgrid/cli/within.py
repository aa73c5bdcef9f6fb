"""`fastgrid within`: how many live within a radius of each place."""

from pathlib import Path

from fastgrid import geo
from fastgrid.cli._places import parser_for, run


def main(argv: list[str]) -> None:
    parser = parser_for(
        "within",
        "Count who lives within a radius of each place.",
        "population.tif --at clinics.csv --radius 5km --out reach.csv",
    )
    parser.add_argument("--at", type=Path, required=True, metavar="FILE", help="the places")
    run(parser, argv, geo.within)
