"""Compare saved results side by side, by ratio to the peer in the same run and by time."""

import argparse
import json
import re
from pathlib import Path
from statistics import geometric_mean

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "bench" / "results"
HEADLINE = [
    "disk_sum, 250×250 and up",
    "best_site",
    "blur",
    "deblur, 240×320 at D=5, first call",
    "restore, 512×512",
    "removal_costs",
    "farthest_pair, 30×30",
]


def load(path):
    result = json.loads(Path(path).read_text())
    groups = {}
    for point in result["benchmarks"]:
        groups.setdefault(point["group"], []).append(point)
    return result["machine_info"], groups


def misses(point):
    if point.get("at_least"):
        return point["figure"] < point["at_least"]
    return point["figure"] > point["at_most"]


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{number(seconds * scale)} {unit}"


def target(point):
    if point.get("at_least"):
        return f"≥ {point['at_least']}× as fast" + (
            f", mean ≥ {point['mean']}×" if point["mean"] else ""
        )
    return f"≤ {point['at_most']}{point['unit']}" + (" the time" if "peer" in point else "")


def spread(points):
    """The worst figure, the geometric mean and the best."""
    figures = sorted((point["figure"] for point in points), reverse=not points[0].get("at_least"))
    return figures[0], geometric_mean(max(figure, 0.1) for figure in figures), figures[-1]


def cell(points):
    if not points:
        return "–"
    figures = spread(points) if len(points) > 1 else [points[0]["figure"]]
    text = " / ".join(map(number, figures)) + points[0]["unit"]
    if "seconds" in points[0]:
        text += f" ({duration(geometric_mean(point['seconds'] for point in points))})"
    if missed := sum(map(misses, points)):
        text += " **missed**" + (f" at {missed} of {len(points)}" if len(points) > 1 else "")
    if len(points) > 1 and figures[1] < (points[0].get("mean") or 0):
        text += " **mean missed**"
    return text


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def all_groups(results):
    return {name: points for _, groups in reversed(results) for name, points in groups.items()}


def peers(points):
    return ", ".join(sorted({point.get("peer", "–") for point in points}))


def summary(results):
    rows = [
        [name, peers(points), target(points[0]), *(cell(groups.get(name)) for _, groups in results)]
        for name, points in all_groups(results).items()
    ]
    return table(["Work", "Against", "Target", *(info["key"] for info, _ in results)], rows)


def details(results, keep=lambda point: True):
    rows = []
    for name, points in all_groups(results).items():
        for point in points:
            same = [
                [other for other in groups.get(name, []) if other["param"] == point["param"]]
                for _, groups in results
            ]
            if any(keep(other) for found in same for other in found):
                rows.append([name, point["param"] or "", target(point), *map(cell, same)])
    return table(["Work", "Point", "Target", *(info["key"] for info, _ in results)], rows)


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


def headline(results):
    info, groups = max(results, key=lambda result: result[0]["simd"] == "avx512")
    rows = [
        [name, peers(groups[name]), *(f"{number(figure)}×" for figure in spread(groups[name])[:2])]
        for name in HEADLINE
    ]
    where = f"{info['cpu']['brand']}, {info['threads']} cores, {info['simd']}"
    return table([f"Work ({where})", "Fastest peer", "Worst", "Mean"], rows)


def chart(results, path):
    import matplotlib.pyplot as plt

    timed = {name: points for name, points in all_groups(results).items() if "peer" in points[0]}
    figure, (ratios, times) = plt.subplots(
        1, 2, sharey=True, figsize=(12, 1.5 + 0.3 * len(timed)), layout="constrained"
    )
    for k, (info, groups) in enumerate(results):
        points = [(row, p) for row, name in enumerate(timed) for p in groups.get(name, [])]
        rows = [row + 0.6 * ((k + 0.5) / len(results) - 0.5) for row, _ in points]
        speeds = [p["figure"] if p["at_least"] else 1 / p["figure"] for _, p in points]
        colour = f"C{2 * k}"  # the even ones are far from red
        edges = ["red" if misses(p) else "none" for _, p in points]
        ratios.scatter(speeds, rows, 16, colour, edgecolors=edges, label=info["key"])
        times.scatter([p["seconds"] for _, p in points], rows, 16, colour, edgecolors="none")
    goals = [points[0]["at_least"] or 1 / points[0]["at_most"] for points in timed.values()]
    ratios.scatter(goals, range(len(timed)), 200, "black", marker="|", label="target")
    ratios.set(xscale="log", xlabel="peer's time / ours (a red ring misses)", ylim=(len(timed), -1))
    ratios.set_yticks(range(len(timed)), timed)
    times.set(xscale="log", xlabel="our time, seconds")
    for axes in ratios, times:
        axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=80)


def rewrite(path, **parts):
    """Replace what lies between <!-- NAME --> and <!-- end -->."""
    text = path.read_text()
    for name, part in parts.items():
        text = re.sub(f"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", f"{part}\n", text)
    path.write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", default=sorted(RESULTS.glob("*.json")))
    parser.add_argument("--points", action="store_true", help="a row for every point")
    parser.add_argument("--chart", metavar="PNG")
    parser.add_argument("--docs", action="store_true", help="rewrite the figures in the manual")
    options = parser.parse_args()
    results = [load(path) for path in options.results]
    print(machines(results), (details if options.points else summary)(results), sep="\n\n")
    if options.chart:
        chart(results, options.chart)
    if options.docs:
        page = ROOT / "docs" / "performance.md"
        rewrite(page, machines=machines(results), summary=summary(results))
        rewrite(ROOT / "README.md", headline=headline(results))
        chart(results, ROOT / "docs" / "images" / "performance.png")


if __name__ == "__main__":
    main()
