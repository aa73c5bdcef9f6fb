"""Saved benchmark results: old ones open, and a comparison says what it compares."""

import json
from importlib import import_module
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[1] / "bench"
RELEASED = sorted(
    Path(__file__).with_name("results").glob("*.json")
)  # excerpts, as they were saved
pytestmark = pytest.mark.skipif(not BENCH.exists(), reason="the sdist has no benchmarks")


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    return import_module


@pytest.fixture
def compare(bench, capsys):
    """The exit status, and the text with single spaces."""

    def run(*arguments):
        status = bench("compare").main(list(map(str, arguments)))
        return status, " ".join(capsys.readouterr().out.split())

    return run


@pytest.fixture
def alone(bench, tmp_path):
    """Save one work's times: at the baseline and then AVX2, each on one thread and on all."""

    def save(name, times, commit="a" * 40, seed=0, dirty=False):
        settings = [(level, each) for level in ("baseline", "avx2") for each in ("one", "all")]
        benchmarks = [
            {
                "group": "blur",
                "param": f"{level}, {threads}",
                "extra_info": {"level": level, "threads": threads},
                "stats": {"median": seconds, "data": [seconds]},
            }
            for (level, threads), seconds in zip(settings, times, strict=True)
        ]
        cpu = {"brand": name, "family": 1, "model": 2}
        result = {
            "machine_info": {
                "cpu": cpu,
                "simd": "avx2",
                "threads": 2,
                "compiler": "cc",
                "seed": seed,
            },
            "commit_info": {"id": commit, "dirty": dirty},
            "benchmarks": benchmarks,
        }
        bench("results").save(result, tmp_path / f"{name}.json")
        return tmp_path / f"{name}.json"

    return save


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_released_results_open_whole(bench, compare, path):
    saved, loaded = json.loads(path.read_text()), bench("results").load(path)
    assert loaded.machine == saved["machine_info"]
    for point, stored in zip(loaded.points.values(), saved["benchmarks"], strict=True):
        assert stored.items() <= point._asdict().items()
    assert saved["commit_info"]["id"][:12] in compare(path, "--points")[1]


def test_releases_compare_with_each_other_and_with_todays(compare, alone):
    _, text = compare(*RELEASED)
    assert "THE COMMITS DIFFER" in text and "Speed of 0.2.0 over 0.1.0" in text
    _, text = compare(RELEASED[0], alone("new", [8, 4, 2, 1]))
    assert "share 0 points, of 4, 4" in text and "cv2.filter2D" in text and "new: time" in text


def test_kept_results_open(bench):
    results = bench("results")
    assert all(results.load(path).points for path in results.KEPT.glob("*.json"))


def test_cpus_side_by_side(compare, alone, tmp_path):
    old, new = alone("old", [12, 9, 6, 4]), alone("new", [8, 4, 2, 1])
    status, text = compare(old, new, "--chart", tmp_path / "chart.png")
    assert "| blur | 4.00 s | 2.00× | 1.50× | 1.00 s | 4.00× | 2.00× | new, 4.00× |" in text
    assert status == 0 and "DIFFER" not in text
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("first", "second", "caution"),
    [
        ({}, {"commit": "b" * 40}, "THE COMMITS DIFFER"),
        ({"dirty": True}, {"dirty": True}, "THE CODE MAY DIFFER"),
        ({}, {"seed": 1}, "THE SEEDS DIFFER"),
    ],
)
def test_unlike_runs_are_named(compare, alone, first, second, caution):
    assert caution in compare(alone("a", [1] * 4, **first), alone("b", [1] * 4, **second))[1]


def test_a_regression_fails(compare, alone):
    before, after = alone("before", [8, 4, 2, 1]), alone("after", [4, 4, 2.4, 1])
    status, text = compare(before, after, "--fail-slower", 15)
    assert status == 1 and text.endswith("after is 20.0% slower: blur [avx2, one]")
    assert compare(before, after, "--fail-slower", 25)[0] == 0
    assert compare(before, RELEASED[0], "--fail-slower", 25)[0] == 1


def test_a_race_is_read_from_its_two_times(bench):
    extra = {"peer": "cv2", "peer_seconds": 1, "at_least": 2, "at_most": None, "mean": None}
    saved = {"group": "blur", "param": None, "extra_info": extra, "stats": {"median": 100}}
    point = bench("results").point_of(saved)
    assert bench("races").spread([point, point._replace(figure=1)]) == pytest.approx((0.01, 0.1, 1))


def test_the_manual_gives_ratios_in_words(bench):
    point = bench("results").Point("blur", None, 1e-3, peer="cv2.filter2D", figure=8, at_least=2)
    points = [point, point._replace(figure=0.5)]
    words = ["work", "OpenCV", "2.00× as fast", "2.00× as long"]
    assert bench("manual").row("work", points) == words
    assert bench("manual").target(points).endswith("**missed** at 1 of 2")
    slower = point._replace(figure=3, at_least=None, at_most=4)
    assert bench("manual").row("work", [slower])[2] == "3.00× as long"


def test_a_missing_marker_is_an_error(bench, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- a -->\n<!-- end -->\nkept\n<!-- end -->\n")
    bench("manual").rewrite(page, a="new")
    with pytest.raises(SystemExit, match="no <!-- b -->"):
        bench("manual").rewrite(page, a="newer", b="table")
    assert page.read_text() == "<!-- a -->\nnew\n<!-- end -->\nkept\n<!-- end -->\n"
