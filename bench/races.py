"""Results of the races against peers: each figure beside its target."""

from statistics import geometric_mean

from results import shared
from tables import duration, number, table


def by_group(results):
    """For each group, each result's list of the points that all of them have."""
    groups = {}
    for same in shared(results):
        if same[0].figure is not None:
            columns = groups.setdefault(same[0].group, [[] for _ in results])
            for column, point in zip(columns, same, strict=True):
                column.append(point)
    return groups


def misses(point):
    return point.figure < point.at_least if point.at_least else point.figure > point.at_most


def misses_mean(points):
    _, mean, _ = spread(points)
    return len(points) > 1 and mean < (points[0].mean or 0)


def speed(figure, point):
    """The peer's time over ours. A point with an upper target holds the inverse."""
    return figure if point.at_least else 1 / figure


def target(point):
    if not point.at_least:
        return f"≤ {point.at_most}{point.unit}" + (" the time" if point.peer else "")
    text = f"≥ {point.at_least}{point.unit}" + (" as fast" if point.peer else "")
    return text + (f", mean ≥ {point.mean}{point.unit}" if point.mean else "")


def spread(points):
    """The worst figure, the geometric mean and the best. Memory can measure as none at all."""
    figures = sorted((point.figure for point in points), reverse=not points[0].at_least)
    return figures[0], geometric_mean(figures) if min(figures) > 0 else 0, figures[-1]


def mean_seconds(points):
    return geometric_mean(point.seconds for point in points)


def cell(points):
    worst, mean, best = (number(figure) + points[0].unit for figure in spread(points))
    text = f"worst {worst}, mean {mean}, best {best}" if len(points) > 1 else worst
    if points[0].seconds:
        text += f" ({duration(mean_seconds(points))})"
    if missed := sum(map(misses, points)):
        text += " **missed**" + (f" at {missed}" if len(points) > 1 else "")
    if misses_mean(points):
        text += " **mean missed**"
    return text


def cells(columns):
    """Each result's figures, and then how many times as fast as the first each other one is."""
    first, *others = columns
    speeds = [
        f"{number(mean_seconds(first) / mean_seconds(other))}×" if first[0].seconds else "–"
        for other in others
    ]
    return [*map(cell, columns), *speeds]


def titles(results):
    first, *others = names = [result.name for result in results]
    return [*names, *(f"Speed of {other} over {first}" for other in others)]


def peers(*columns):
    return ", ".join(sorted({point.peer or "–" for points in columns for point in points}))


def summary(results):
    rows = [
        [name, peers(*columns), target(columns[0][0]), str(len(columns[0])), *cells(columns)]
        for name, columns in by_group(results).items()
    ]
    return table(["Work", "Against", "Target", "Points", *titles(results)], rows)


def chart(results, figure):
    timed = {name: columns for name, columns in by_group(results).items() if columns[0][0].peer}
    figure.set_size_inches(12, 1.5 + 0.3 * len(timed))
    ratios, times = figure.subplots(1, 2, sharey=True)
    missed = []
    for k, result in enumerate(results):
        points = [(row, p) for row, columns in enumerate(timed.values()) for p in columns[k]]
        rows = [row + 0.6 * ((k + 0.5) / len(results) - 0.5) for row, _ in points]
        speeds = [speed(p.figure, p) for _, p in points]
        colour = f"C{2 * k}"  # the even ones are far from red
        ratios.scatter(speeds, rows, 16, colour, label=result.name)
        times.scatter([p.seconds for _, p in points], rows, 16, colour)
        missed += [(x, y) for x, y, (_, p) in zip(speeds, rows, points, strict=True) if misses(p)]
    if missed:
        ratios.scatter(*zip(*missed, strict=True), 50, "none", edgecolors="red", label="missed")
    goals = [first[0].at_least or 1 / first[0].at_most for first, *_ in timed.values()]
    ratios.scatter(goals, range(len(timed)), 200, "black", marker="|", label="target")
    ratios.set(xscale="log", xlabel="peer's time / ours", ylim=(len(timed), -1))
    ratios.set_yticks(range(len(timed)), timed)
    times.set(xscale="log", xlabel="our time, seconds")
    for axes in ratios, times:
        axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4)
