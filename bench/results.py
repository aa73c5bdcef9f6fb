"""Saved results.

A result is a pytest-benchmark file, with a line to each benchmark. 0.1.0 and 0.2.0 wrote version 1,
in which each benchmark is only the `Point` that is read here.
"""

import json
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
KEPT = ROOT / "bench" / "results"


class Point(NamedTuple):
    group: str
    param: str | None
    seconds: float | None = None  # fastgrid's median; None for a figure that is no time
    # Of fastgrid alone.
    level: str | None = None
    threads: str | None = None  # "one" or "all"
    # Of a race, or of another figure with a target.
    peer: str | None = None
    figure: float | None = None
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None
    mean: float | None = None  # the target for its group's geometric mean


class Result(NamedTuple):
    name: str
    machine: dict
    commit: str
    points: dict[tuple, Point]  # by group and parameters


def point_of(benchmark):
    if "stats" not in benchmark:
        return Point(**benchmark)
    extra = dict(benchmark["extra_info"])
    if "figure" not in extra:
        extra["seconds"] = benchmark["stats"]["median"]
    if "peer" in extra:
        speed = extra.pop("peer_seconds") / extra["seconds"]
        extra["figure"] = speed if extra["at_least"] else 1 / speed
    return Point(benchmark["group"], benchmark["param"], **extra)


def load(path):
    saved = json.loads(Path(path).read_text(encoding="utf-8"))
    about = saved["commit_info"]
    commit = (about["id"] or "unknown")[:12] + (" with changes" if about.get("dirty") else "")
    points = {point[:2]: point for point in map(point_of, saved["benchmarks"])}
    return Result(Path(path).stem, saved["machine_info"], commit, points)


def save(result, path):
    """Leave out the times of single rounds, so that a result is small enough to commit."""
    for benchmark in result["benchmarks"]:
        benchmark["stats"].pop("data", None)
    about = json.dumps({name: part for name, part in result.items() if name != "benchmarks"})
    lines = ",\n".join(map(json.dumps, result["benchmarks"]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{about[:-1]},\n"benchmarks": [\n{lines}\n]}}\n', encoding="utf-8")


def shared(results):
    """For each point that all the results have, a list of each one's."""
    keys = [key for key in results[0].points if all(key in each.points for each in results)]
    return [[result.points[key] for result in results] for key in keys]
