"""Compare saved results side by side, on the points that they all have."""

import argparse
import json
import re
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "bench" / "results"
HEADLINE = [
    "fastgrid xm",
    "fastgrid deblur",
    "fastgrid reach",
    "disk_sum, 250×250 and up",
    "best_site",
    "cover, up to 1,500 cells",
    "blur",
    "restore, 512×512",
    "removal_costs",
    "removal_route, all lengths",
]


class Result(NamedTuple):
    machine: dict
    points: dict  # by group and parameters


def key_of(point):
    return point["group"], point["param"]


def load(path):
    result = json.loads(Path(path).read_text())
    return Result(result["machine_info"], {key_of(point): point for point in result["benchmarks"]})


def shared(results):
    """For each group, each result's list of the points that all of them have."""
    groups = {}
    for key in results[0].points:
        if all(key in result.points for result in results):
            columns = groups.setdefault(key[0], [[] for _ in results])
            for column, result in zip(columns, results, strict=True):
                column.append(result.points[key])
    return groups


def misses(point):
    if point.get("at_least"):
        return point["figure"] < point["at_least"]
    return point["figure"] > point["at_most"]


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.{3 + (value > 99)}g}"


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{number(seconds * scale)} {unit}"


def target(point):
    if not point.get("at_least"):
        return f"≤ {point['at_most']}{point['unit']}" + " the time" * ("peer" in point)
    text = f"≥ {point['at_least']}{point['unit']}" + " as fast" * ("peer" in point)
    return text + (f", mean ≥ {point['mean']}{point['unit']}" if point["mean"] else "")


def spread(points):
    """The worst figure, the geometric mean and the best."""
    figures = sorted((point["figure"] for point in points), reverse=not points[0].get("at_least"))
    return figures[0], geometric_mean(max(figure, 0.1) for figure in figures), figures[-1]


def mean_seconds(points):
    return geometric_mean(point["seconds"] for point in points)


def cell(points):
    worst, mean, best = (number(figure) + points[0]["unit"] for figure in spread(points))
    text = f"worst {worst}, mean {mean}, best {best}" if len(points) > 1 else worst
    if "seconds" in points[0]:
        text += f" ({duration(mean_seconds(points))})"
    if missed := sum(map(misses, points)):
        text += " **missed**" + (f" at {missed}" if len(points) > 1 else "")
    if len(points) > 1 and spread(points)[1] < (points[0].get("mean") or 0):
        text += " **mean missed**"
    return text


def cells(columns):
    """Each result's figures, and then how many times as fast as the first each other one is."""
    first, *others = columns
    speeds = [
        f"{number(mean_seconds(first) / mean_seconds(other))}×" if "seconds" in first[0] else "–"
        for other in others
    ]
    return [*map(cell, columns), *speeds]


def titles(results):
    first, *others = keys = [result.machine["key"] for result in results]
    return [*keys, *(f"Speed of {other} over {first}" for other in others)]


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def peers(*columns):
    return ", ".join(sorted({point.get("peer", "–") for points in columns for point in points}))


def summary(results):
    groups = shared(results)
    rows = [
        [name, peers(*columns), target(columns[0][0]), str(len(columns[0])), *cells(columns)]
        for name, columns in groups.items()
    ]
    text = table(["Work", "Against", "Target", "Points", *titles(results)], rows)
    if len(results) == 1:
        return text
    count = sum(len(columns[0]) for columns in groups.values())
    totals = ", ".join(str(len(result.points)) for result in results)
    return f"These results share {count} points, of {totals}.\n\n{text}"


def details(results):
    rows = [
        [name, same[0]["param"] or "", target(same[0]), *cells([[point] for point in same])]
        for name, columns in shared(results).items()
        for same in zip(*columns, strict=True)
    ]
    return table(["Work", "Point", "Target", *titles(results)], rows)


def machines(results):
    rows = [
        [
            info["key"],
            "{brand} (family {family}, model {model})".format(**info["cpu"]),
            str(info["threads"]),
            info["compiler"],
            ", ".join(
                f"{n} {v}" for n, v in {"Python": info["python"], **info["libraries"]}.items()
            ),
        ]
        for info, _ in results
    ]
    return table(["Result", "CPU", "Threads", "Compiler", "Libraries"], rows)


def headline(result):
    def figure(points, which):
        return number(spread(points)[which]) + ("×" if points[0]["at_least"] else "× its time")

    groups, info = shared([result]), result.machine
    rows = [
        [name, peers(points), duration(mean_seconds(points)), figure(points, 0), figure(points, 1)]
        for name in HEADLINE
        for points in groups[name]
    ]
    where = f"{info['cpu']['brand']}, {info['threads']} cores, {info['simd']}"
    return table([f"Work ({where})", "Against", "Mean time", "Worst", "Mean"], rows)


def chart(results, path):
    import matplotlib.pyplot as plt

    timed = {name: columns for name, columns in shared(results).items() if "peer" in columns[0][0]}
    figure, (ratios, times) = plt.subplots(
        1, 2, sharey=True, figsize=(12, 1.5 + 0.3 * len(timed)), layout="constrained"
    )
    missed = []
    for k, result in enumerate(results):
        points = [(row, p) for row, columns in enumerate(timed.values()) for p in columns[k]]
        rows = [row + 0.6 * ((k + 0.5) / len(results) - 0.5) for row, _ in points]
        speeds = [p["figure"] if p["at_least"] else 1 / p["figure"] for _, p in points]
        colour = f"C{2 * k}"  # the even ones are far from red
        ratios.scatter(speeds, rows, 16, colour, label=result.machine["key"])
        times.scatter([p["seconds"] for _, p in points], rows, 16, colour)
        missed += [(x, y) for x, y, (_, p) in zip(speeds, rows, points, strict=True) if misses(p)]
    if missed:
        ratios.scatter(*zip(*missed, strict=True), 50, "none", edgecolors="red", label="missed")
    goals = [first[0]["at_least"] or 1 / first[0]["at_most"] for first, *_ in timed.values()]
    ratios.scatter(goals, range(len(timed)), 200, "black", marker="|", label="target")
    ratios.set(xscale="log", xlabel="peer's time / ours", ylim=(len(timed), -1))
    ratios.set_yticks(range(len(timed)), timed)
    times.set(xscale="log", xlabel="our time, seconds")
    for axes in ratios, times:
        axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=80)


def rewrite(path, **parts):
    """Replace what lies between <!-- NAME --> and <!-- end -->."""
    text = path.read_text(encoding="utf-8")
    for name, part in parts.items():
        text, found = re.subn(f"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", f"{part}\n", text)
        if not found:
            raise SystemExit(f"{path} has no <!-- {name} --> with an <!-- end --> after it")
    path.write_text(text, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", default=sorted(RESULTS.glob("*.json")))
    parser.add_argument("--points", action="store_true", help="a row for every point")
    parser.add_argument("--chart", metavar="PNG")
    parser.add_argument("--docs", action="store_true", help="put the fullest result in the manual")
    options = parser.parse_args()
    results = [load(path) for path in options.results]
    print(machines(results), (details if options.points else summary)(results), sep="\n\n")
    if options.chart:
        chart(results, options.chart)
    if options.docs:
        fullest = [max(results, key=lambda result: len(result.points))]
        page = ROOT / "docs" / "performance.md"
        rewrite(page, machines=machines(fullest), summary=summary(fullest))
        rewrite(ROOT / "README.md", headline=headline(*fullest))
        chart(fullest, ROOT / "docs" / "images" / "performance.png")


if __name__ == "__main__":
    main()
