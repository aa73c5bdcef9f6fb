"""Results of fastgrid alone: which CPU is faster at what, and what vectors and threads add."""

from statistics import geometric_mean
from typing import NamedTuple

from tables import duration, number, table


class Speed(NamedTuple):
    seconds: float  # at the widest level, on all threads
    vectors: float  # how many times as fast the widest level is as the baseline, on one thread
    threads: float  # how many times as fast all threads are as one, at the widest level


def speeds_of(result):
    """By work."""
    times = {(p.group, p.level, p.threads): p.seconds for p in result.points.values() if p.level}
    widest = result.machine["simd"]
    speeds = {}
    for work, _, _ in times:
        best = times[work, widest, "all"]
        serial = times[work, widest, "one"]
        speeds[work] = Speed(best, times[work, "baseline", "one"] / serial, serial / best)
    return speeds


def side_by_side(results):
    """For each work that all the results have, a list of each one's speed."""
    speeds = [speeds_of(result) for result in results]
    works = [work for work in speeds[0] if all(work in each for each in speeds)]
    rows = {work: [each[work] for each in speeds] for work in works}
    if rows:
        columns = zip(*rows.values(), strict=True)
        rows["Geometric mean"] = [
            Speed(*map(geometric_mean, zip(*column, strict=True))) for column in columns
        ]
    return rows


def fastest(results, speeds):
    """And its lead over the next."""
    order = sorted(range(len(results)), key=lambda k: speeds[k].seconds)
    lead = speeds[order[1]].seconds / speeds[order[0]].seconds
    return f"{results[order[0]].name}, {number(lead)}×"


def summary(results):
    header = ["Work"]
    rows = []
    for result in results:
        header += [f"{result.name}: time", "Vectors", "Threads"]
    for work, speeds in side_by_side(results).items():
        row = [work]
        for seconds, vectors, threads in speeds:
            row += [duration(seconds), f"{number(vectors)}×", f"{number(threads)}×"]
        rows.append([*row, fastest(results, speeds)] if len(results) > 1 else row)
    key = (
        "A time is at the CPU's widest level, on all threads. Vectors is that level's speed over "
        "the\nbaseline's, on one thread. Threads is the speed of all threads over one."
    )
    return f"{table([*header, 'Fastest'] if len(results) > 1 else header, rows)}\n\n{key}"


def chart(results, figure):
    rows = side_by_side(results)
    figure.set_size_inches(13, 1.5 + len(rows) * (0.15 + 0.13 * len(results)))
    panels = figure.subplots(1, 3, sharey=True)
    height = 0.8 / len(results)
    for k, result in enumerate(results):
        places = [row - 0.4 + (k + 0.5) * height for row in range(len(rows))]
        overall = [speeds[0].seconds / speeds[k].seconds for speeds in rows.values()]
        vectors = [speeds[k].vectors for speeds in rows.values()]
        threads = [speeds[k].threads for speeds in rows.values()]
        for panel, ratios in zip(panels, (overall, vectors, threads), strict=True):
            bars = panel.barh(places, ratios, height)
            panel.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
        bars.set_label(
            "{name}: {simd}, {threads} threads".format(name=result.name, **result.machine)
        )
    titles = [f"Speed over {results[0].name}", "Gain from vectors", "Gain from threads"]
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.margins(x=0.1)
    panels[0].set_yticks(range(len(rows)), rows)
    panels[0].set_ylim(len(rows) - 0.4, -0.6)
    figure.legend(loc="outside lower center", ncols=3)
