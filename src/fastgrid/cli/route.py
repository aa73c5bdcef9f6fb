"""`fastgrid route`: the route across a map that removes the fewest obstacles."""

import argparse
import json
import math
from collections.abc import Sequence
from pathlib import Path

import fastgrid
from fastgrid._io import formats, masks
from fastgrid._io.dataset import Array
from fastgrid._io.errors import naming
from fastgrid.cli._options import check_outputs, note, whole_number
from fastgrid.cli._progress import Progress


def main(argv: list[str]) -> None:
    args = _parse(argv)

    with Progress("reading") as progress, naming(args.file):
        grid = formats.read(args.file, formats.FORMATS)
        obstacles, walls, inputs = masks.obstacles_of(grid), None, [args.file, *grid.sources]
        if args.walls:
            with naming(args.walls):
                barred = formats.read(args.walls, formats.FORMATS)
                masks.check_aligned(barred, grid)
                walls = masks.obstacles_of(barred)
            inputs += [args.walls, *barred.sources]
        check_outputs(inputs, [], args.plot)
        route = _find_route(args, obstacles, walls, progress)
        if args.plot:
            from fastgrid.cli.plots import plot_route

            progress.stage = "drawing"
            plot_route(args.plot, obstacles, walls, route)
    _report(route, as_json=args.json)
    for path in filter(None, (args.file, args.walls)):
        if settings := masks.ros_settings_for(path):
            note(
                "route", f"{path.name} was read as a plain picture; {settings} reads it as ROS does"
            )


def _find_route(
    args: argparse.Namespace, obstacles: Array, walls: Array | None, progress: Progress
) -> fastgrid.Route:
    if args.start is None:
        progress.stage = "finding the farthest pair"
        start, goal, _ = fastgrid.farthest_pair(obstacles, args.budget, walls=walls)
        budget = None  # The budget chose the ends. Their route is the one that removes fewest.
    else:
        start, goal = args.start, args.goal
        budget = args.budget
    progress.stage = "routing"
    route = fastgrid.removal_route(
        obstacles, start, goal, walls=walls, diagonal=args.diagonal, budget=budget
    )
    if route is None:
        raise ValueError(_why_no_route(obstacles, walls, start, goal, budget))
    return route


def _why_no_route(
    obstacles: Array,
    walls: Array | None,
    start: tuple[int, int],
    goal: tuple[int, int],
    budget: int | None,
) -> str:
    for name, cell in ("start", start), ("goal", goal):
        if walls is not None and walls[cell]:
            return f"the {name}, {_cell_text(cell)}, lies on a wall"
    ends = f"from {_cell_text(start)} to {_cell_text(goal)}"
    if budget is not None:
        cheapest = fastgrid.removal_route(obstacles, start, goal, walls=walls)
        if cheapest is not None:
            least = len(cheapest.removed)
            return f"no route {ends} is within a budget of {budget}; the least is {least}"
    return f"walls block every route {ends}"


def _report(route: fastgrid.Route, *, as_json: bool) -> None:
    cells, removed = route
    distance = math.dist(cells[0], cells[-1])
    if as_json:
        record = {
            "cells": cells.tolist(),
            "removed": removed.tolist(),
            "distance": distance,
            "length": route.length,
        }
        print(json.dumps(record))
        return
    print(f"from      {_cell_text(cells[0])}")
    print(f"to        {_cell_text(cells[-1])}")
    print(f"distance  {distance:.3f}")
    print(f"steps     {len(cells) - 1}")
    print(f"length    {route.length:.3f}")
    print(f"removals  {len(removed)}")
    if len(removed):
        print("remove   ", *map(_cell_text, removed.tolist()))


def _cell_text(cell: Sequence[int]) -> str:
    return f"{cell[0]},{cell[1]}"


def _cell(text: str) -> tuple[int, int]:
    try:
        row, col = map(int, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected ROW,COL, such as 0,12, not {text!r}") from None
    return row, col


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="fastgrid route",
        description="Find the route with the fewest obstacles to remove, then the shortest. "
        "An obstacle is a dark pixel or a non-zero number.",
        epilog="example: fastgrid route maze.png --from 0,0 --to 99,99 --plot route.png",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=" ".join(formats.FORMATS))
    add("--from", dest="start", type=_cell, metavar="ROW,COL", help="counted from 0,0, top left")
    add("--to", dest="goal", type=_cell, metavar="ROW,COL")
    add(
        "--budget",
        type=whole_number,
        metavar="T",
        help="the shortest route with at most T removals; with no ends, the farthest two cells "
        "that so many can join",
    )
    add("--diagonal", action="store_true", help="allow diagonal steps that cut no corner")
    add("--walls", type=Path, metavar="FILE", help="a map of the cells that can never be entered")
    add("--plot", type=Path, metavar="PNG", help="draw the map with the route")
    add("--json", action="store_true", help="print the route as JSON")

    args = parser.parse_args(argv)
    has_one_end = (args.start is None) != (args.goal is None)
    has_no_question = args.start is None and args.budget is None
    if has_one_end or has_no_question:
        parser.error("give --from and --to, or --budget, or all three")
    return args
