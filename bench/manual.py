"""Put the figures of saved results into the README and the performance page."""

import re

import races
from results import ROOT
from tables import duration, number, table

PAGE = ROOT / "docs" / "performance.md"

# For each table of the performance page, the groups of races that it shows, and their words.
JOBS = {
    "commands": {
        "fastgrid xm": "`xm`, ten cases of 500×500",
        "fastgrid deblur": "`deblur`, 10,000 cases up to 10×10",
        "fastgrid reach": "`reach`, one case of 30×30",
        "file commands, small file": "`sites`, `blur`, `restore` and `route`, 256×256",
        "file commands, large file": "The same, 3000×3000",
    },
    "sites": {
        "best_site": "`best_site`, 250×250 to 4000×4000",
        "disk_sum, 250×250 and up": "`disk_sum`, 250×250 to 4000×4000",
        "disk_sum, smaller grids": "`disk_sum`, 30×30 to 127×127",
        "disk_sum, float32": "`disk_sum` in float32",
        "disk_sum, sparse with nodata": "`disk_sum` of sparse islands in nodata",
        "the smallest circle with half of a world": "The smallest circle with half of a world",
        "geo.within, 10,000 places": "`geo.within`, 10,000 places",
        "cover, 1500×1700, 60 sites": "`cover`, 60 sites on 1500×1700",
        "cover, up to 1,500 cells": "`cover`, up to 1,500 cells",
    },
    "blur": {
        "blur": "`blur`, 500×500 to 4000×4000",
        "blur, 8-bit RGB to float32": "`blur` of colour photographs",
        "deblur, 10×10, first call": "`deblur`, a new shape of 10×10",
        "deblur, 10×10, later calls": "`deblur`, 10×10 again",
        "deblur, a stack of 10,000": "`deblur`, a stack of 10,000 of 10×10",
        "deblur, 11×11 to 100×100, first call": "`deblur`, a new shape up to 100×100",
        "deblur, 240×320 at D=5, first call": "`deblur`, a new shape of 240×320",
        "restore, 300×300 to 8 megapixels": "`restore`, 300×300 to 8 megapixels",
    },
    "obstacles": {
        "farthest_pair, 30×30": "`farthest_pair`, 30×30",
        "farthest_pair, T ≤ 30": "`farthest_pair`, a million cells, T up to 30",
        "removal_costs": "`removal_costs`, a million cells",
        "removal_route": "`removal_route` through obstacles",
        "removal_route, all lengths": "`removal_route` across a game map",
        "removal_route, up to 60 steps": "`removal_route`, up to 60 steps",
    },
}
# The groups that the README repeats.
HEADLINE = [
    "best_site",
    "cover, 1500×1700, 60 sites",
    "blur",
    "deblur, 11×11 to 100×100, first call",
    "deblur, 10×10, later calls",
    "restore, 300×300 to 8 megapixels",
    "farthest_pair, 30×30",
    "removal_costs",
    "removal_route, all lengths",
]
# The peers whose names in a result would not be plain to a reader.
PEERS = {
    "python -c pass": "Python starting, and doing nothing",
    "a short script": "a script on OpenCV, DIPlib or dijkstra3d",
    "cv2.filter2D": "OpenCV",
    "fftconvolve": "SciPy",
    "oaconvolve": "SciPy",
    "ndimage.correlate": "SciPy",
    "exactextract, feature": "exactextract",
    "exactextract, raster": "exactextract",
    "a loop of best_site": "a greedy loop on our own `best_site`",
    "milp": "SciPy's exact `milp`",
    "numpy.linalg.solve": "NumPy's dense solver",
    "splu": "SciPy's sparse solver",
    "a ready inverse": "NumPy, given the inverse matrix",
    "csgraph": "SciPy's Dijkstra from every cell",
    "a field": "dijkstra3d, from one cell",
    "dijkstra3d.dijkstra": "dijkstra3d",
}


def rewrite(path, **parts):
    """Replace what lies between <!-- NAME --> and <!-- end -->."""
    text = path.read_text(encoding="utf-8")
    for name, part in parts.items():
        compact = re.sub("-{4,}", "---", re.sub(" +", " ", part))
        pattern = f"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
        text, found = re.subn(pattern, f"{compact}\n", text, count=1)
        if not found:
            raise SystemExit(f"{path} has no <!-- {name} --> with an <!-- end --> after it")
    path.write_text(text, encoding="utf-8")


def in_words(figure, point):
    speed = races.speed(figure, point)
    return f"{number(speed)}× as fast" if speed >= 1 else f"{number(1 / speed)}× as long"


def row(work, points):
    """The work, the peers, and fastgrid's typical and worst ratio to them."""
    peers = sorted({PEERS.get(point.peer, point.peer) for point in points})
    worst, mean, _ = races.spread(points)
    return [work, " or ".join(peers), in_words(mean, points[0]), in_words(worst, points[0])]


def target(points):
    first = points[0]
    text = f"{first.at_least}× as fast" if first.at_least else f"{first.at_most}× as long"
    if first.mean:
        text += f", typically {first.mean}×"
    if missed := sum(map(races.misses, points)):
        text += f"; **missed** at {missed} of {len(points)}"
    if races.misses_mean(points):
        text += "; **typical missed**"
    return text


def job_table(works, groups):
    rows = []
    for group, work in works.items():
        (points,) = groups[group]
        rows.append([*row(work, points), target(points), duration(races.mean_seconds(points))])
    return table(["Work", "Against", "Typically", "At worst", "Target", "Our time"], rows)


def other_misses(groups, shown):
    missed = [
        f"- {group}: {races.cell(points)}; the target is {races.target(points[0])}"
        for group, (points,) in groups.items()
        if group not in shown and (any(map(races.misses, points)) or races.misses_mean(points))
    ]
    count = len(groups.keys() - shown)
    return "\n".join(
        [f"This run had {count} such groups, and {len(missed)} miss a target.", "", *missed]
    )


def write_races(result, machine):
    """`machine` is a table that describes the run."""
    groups = races.by_group([result])
    works = {group: work for job in JOBS.values() for group, work in job.items()}
    if absent := works.keys() - groups.keys():
        raise SystemExit(f"{result.name} is not a whole run: it lacks {sorted(absent)[0]!r}")
    info = result.machine
    versions = {"Python": info["python"], **info["libraries"]}
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items())
    rewrite(
        PAGE,
        machine=f"{machine}\n\nWith {libraries}.",
        others=other_misses(groups, works),
        **{job: job_table(rows, groups) for job, rows in JOBS.items()},
    )
    rows = [row(works[group], *groups[group]) for group in HEADLINE]
    headline = table(["Job", "The fastest other way", "fastgrid, typically", "At worst"], rows)
    where = f"On {info['threads']} cores of an {info['cpu']['brand']}, with {info['simd'].upper()}:"
    rewrite(ROOT / "README.md", headline=f"{where}\n\n{headline}")
