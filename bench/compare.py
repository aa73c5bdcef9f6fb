"""Compare saved results side by side, on the points that they all have."""

import argparse
import re
import sys

import cpus
import manual
import races
from results import KEPT, load, shared
from tables import duration, number, table


def machines(results):
    rows = [
        [
            name,
            "{brand} (family {family}, model {model})".format(**info["cpu"]),
            info["simd"],
            str(info["threads"]),
            info.get("fastgrid", "–"),
            commit,
            str(info.get("seed", "–")),
            info["compiler"],
        ]
        for name, info, commit, _ in results
    ]
    header = ["Result", "CPU", "SIMD", "Threads", "Version", "Commit", "Seed", "Compiler"]
    return table(header, rows)


def cautions(results):
    """Why a ratio between these results may not be one between their CPUs."""
    commits = {result.commit for result in results}
    if len(commits) > 1:
        yield "THE COMMITS DIFFER, so a ratio compares the code as well as the CPUs."
    elif not re.fullmatch("[0-9a-f]+", commits.pop()):
        yield "THE CODE MAY DIFFER: it was not that of a known commit."
    if len({result.machine.get("seed") for result in results} - {None}) > 1:
        yield "THE SEEDS DIFFER, so the inputs did too."
    count = len(shared(results))
    totals = [len(result.points) for result in results]
    if count < max(totals):
        yield f"These results share {count} points, of {', '.join(map(str, totals))}."


def kind_of(results):
    """The module that presents these results."""
    return cpus if shared(results)[0][0].level else races


def every_point(results):
    rows = []
    for same in shared(results):
        if same[0].level:
            figures = [duration(point.seconds) for point in same]
        else:
            figures = [f"{races.cell([point])}; target {races.target(point)}" for point in same]
        rows.append([same[0].group, same[0].param or "", *figures])
    return table(["Work", "Point", *(result.name for result in results)], rows)


def report(results, points=False):
    parts = [machines(results)]
    if len(results) > 1:
        parts += cautions(results)
    # Results that share no point are shown one after another.
    groups = [results] if shared(results) else [[result] for result in results]
    for group in groups:
        if shared(group):
            parts.append(every_point(group) if points else kind_of(group).summary(group))
    return "\n\n".join(parts)


def slower(results, percent):
    """A line for each point that took so much longer than in the first result."""
    timed = [same for same in shared(results) if same[0].seconds]
    if not timed:
        yield "No time can be compared."
    for first, *others in timed:
        for result, point in zip(results[1:], others, strict=True):
            excess = 100 * (point.seconds / first.seconds - 1)
            if excess > percent:
                yield f"{result.name} is {number(excess)}% slower: {point.group} [{point.param}]"


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    kind_of(results).chart(results, figure)
    if len(results) > 1:
        figure.suptitle("\n".join(cautions(results)), color="firebrick")
    figure.savefig(path, dpi=80)


def write_docs(results):
    """The fullest result of each kind."""
    results = sorted(results, key=lambda result: len(result.points))
    fullest = {kind_of([result]): result for result in results}
    if cpus in fullest:
        manual.rewrite(manual.PAGE, cpus=report([fullest[cpus]]))
    if races in fullest:
        manual.write_races(fullest[races], machines([fullest[races]]))


def load_all(paths):
    """Files of one name, from several machines, are told apart by their paths."""
    results = []
    for path in paths:
        try:
            results.append(load(path))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SystemExit(f"{path} is not a result of bench/run.py: {error!r}") from None
    if len({result.name for result in results}) == len(results):
        return results
    return [result._replace(name=str(path)) for result, path in zip(results, paths, strict=True)]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", default=sorted(KEPT.glob("*.json")))
    parser.add_argument("--points", action="store_true", help="a row for every point")
    parser.add_argument("--chart", metavar="PNG", help="draw a chart too; needs Matplotlib")
    parser.add_argument(
        "--fail-slower",
        type=float,
        metavar="PERCENT",
        help="exit with 1 if any point is so much slower than in the first result",
    )
    parser.add_argument("--docs", action="store_true", help="put the figures in the manual")
    options = parser.parse_args(arguments)
    if options.fail_slower is not None and len(options.results) < 2:
        parser.error("--fail-slower needs two results")
    results = load_all(options.results)
    print(report(results, options.points))
    if options.chart and not shared(results):
        parser.error("these results share no point to chart")
    if options.chart:
        draw(results, options.chart)
    if options.docs:
        write_docs(results)
    if options.fail_slower is None:
        return 0
    faults = list(slower(results, options.fail_slower))
    if faults:
        print("", *faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
