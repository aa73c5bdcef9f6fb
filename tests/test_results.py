"""Saved benchmark results: old ones open, and comparisons and saving lose nothing."""

import json
from importlib import import_module
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[1] / "bench"
pytestmark = pytest.mark.skipif(not BENCH.exists(), reason="the sdist has no benchmarks")


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    return import_module("compare")


def result(key, **seconds):
    point = {"group": "blur", "peer": "cv2", "figure": 3, "unit": "×", "at_least": 2, "mean": None}
    points = [point | {"param": name, "seconds": time} for name, time in seconds.items()]
    return {"machine_info": {"key": key}, "benchmarks": points}


def test_kept_results_open_whole(compare):
    """Those of family 25 were saved by 0.1.0."""
    paths = sorted(compare.RESULTS.glob("*.json"))
    assert any("-25-" in path.name for path in paths)
    for path in paths:
        saved, loaded = json.loads(path.read_text()), compare.load(path)
        assert list(loaded.points.values()) == saved["benchmarks"]
        assert compare.details([loaded]).count("\n") == len(saved["benchmarks"]) + 1
    assert "Speed of" in compare.summary([compare.load(path) for path in paths])


def test_only_shared_points_count(compare, tmp_path):
    save = import_module("run").save
    full = save(result("slow", small=2, large=200), True, tmp_path)
    quick = save(result("fast", small=1), True, tmp_path)
    text = compare.summary([compare.load(full), compare.load(quick)])
    assert "share 1 points, of 2, 1" in text
    assert text.endswith("| 1 | 3.00× (2.00 s) | 3.00× (1.00 s) | 2.00× |")


def test_a_partial_run_leaves_a_fuller_one(compare, tmp_path):
    save, folders = import_module("run").save, (tmp_path / "kept", tmp_path / "others")
    kept = save(full := result("cpu", small=2, large=200), False, *folders)
    assert save(result("cpu", small=1), False, *folders).parent == folders[1]
    assert json.loads(kept.read_text()) == full
    assert kept.read_text().count('\n{"group"') == 2
    assert save(result("cpu", small=1, large=100), False, *folders) == kept


def test_a_missing_marker_is_an_error(compare, tmp_path):
    (page := tmp_path / "page.md").write_text("<!-- a -->\nold\n<!-- end -->\n")
    compare.rewrite(page, a="new")
    with pytest.raises(SystemExit, match="no <!-- b -->"):
        compare.rewrite(page, a="newer", b="table")
    assert page.read_text() == "<!-- a -->\nnew\n<!-- end -->\n"
