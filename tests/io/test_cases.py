"""The reader of the stdin formats."""

import numpy as np
import pytest
from damage import read_cases as read

CLEAN = "2 3 1.5\n1 0.5 -3\n5 1000 6\n1 2 2\n7 8\n"
EXPECTED = [([[1, 0.5, -3], [5, 1000, 6]], 1.5), ([[7, 8]], 2)]

in_any_chunks = pytest.mark.parametrize("chunk", [1, 2, 5, 1 << 30])


@in_any_chunks
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "Résultats, 2nd run\nn m r\n" + CLEAN,
        "# 1 2 3\n" + CLEAN + "# the end",
        *(CLEAN.replace("\n", end) for end in ["\r\n", "\r", "\n\n \n", " \n ", " # é, 1,5\n"]),
        *(CLEAN.replace(" ", gap) for gap in ["\t", "   ", ",", ";", ", ", " ; ", "\n"]),
        CLEAN.replace(" ", ",").replace("\n", ",,\n,,,\n"),
        CLEAN.replace(" ", ";").replace("\n", ";\n"),
        "2 3 1.5 1 0.5 -3 5 1000 6\n1 2 2 7 8",
        "2 3 1.5\n1 0.5 -3 5 1000 6\n1 2 2\n7\n8",
        "2. +3 15e-1\n+1 .5 -3.\n5.00000000000000000000 1e3 06\n1 2 2\n7 8",
    ],
)
def test_ordinary_files(text, chunk):
    assert read(text, chunk=chunk) == EXPECTED


@in_any_chunks
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 3 1\n1 2\n3 4 5 6\n", "case 1, line 2: the row is short"),
        ("2 3 1\r\n1 2 3\r\n\r\n4 5\r\n6", "case 1, line 4: the row is short"),
        ("2 3 1\n1\n2 3 4\n5 6", "case 1, line 3: .*began with a short row"),
        ("2 3 1\n1 2 3 4\n5 6\n", "case 1, line 2: the row is long"),
        ("1 1 1\n1\n2 2 1\n1 2\n3 4 5", "case 2, line 5: the row is long"),
        ("2 2 1 9\n1 2\n3 4", "case 1, line 1: the header's line"),
        ("1 1 1 5 1 1 1 5", "case 1, line 1: the header's line"),
        ("2 2\n1 2\n3 4", "case 1, line 1: the header has 2 values"),
        ("2\n1 2\n3 4", "case 1, line 1: the header has 1 value"),
        ("1 3 1\n1,,3", "line 2: a cell is empty"),
        ("1 2 1\n;2;3", "line 2: a cell is empty"),
        ("1 4 1\n1,5 2,5", "line 2: .*decimal comma"),
        ("1 3 1\n1;2,5", "line 2: .*decimal comma"),
        ("1 1 1,5\n", "line 1: .*decimal comma"),
        ("1 2 1\n1 two", "line 2: 'two' is not a number"),
        ("1 2 1\nnan 1", "line 2: 'nan' is not a number"),
        ("nan 3 1\n1 3 6\n7 9 4", "line 1: 'nan' is not a number"),
        ("1 2 1\n1 1.2.3", "line 2: '1.2.3' is not a number"),
        ("1 2 1\n1 1_000", "line 2: '1_000' is not a number"),
        ("1 2 1\n1 -", "line 2: '-' is not a number"),
        ("1 1 1\n1e999", "line 2: '1e999' is too large"),
        ("1 1 1\n1\ntitle", "case 2, line 3: 'title' is not a number"),
        ("2 2 1\n1 2\n\n", "case 1, line 2: the input ends after 2 of 4 values"),
        ("40000 40000 1\n1", "the input ends after 1 of"),
        ("1e9 1e9 1\n", "past the limit"),
        ("-1 2 1\n", "line 1: n is -1"),
        ("1 0 1\n", "line 1: m is 0"),
        ("1 1 -2\n1", "line 1: r is -2"),
        ("1.5 1 1\n1", "n is 1.5, but must be a whole number"),
        ("only words\n", "no line starts with a header"),
        (b"# caf\xe9\n1 1 1\n1", "line 1: the text is not UTF-8"),
        (b"1 1 1\n\xff", "line 2: the text is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: the text is not UTF-8"),
        (CLEAN.encode("utf-16-le"), "line 1: the text is not UTF-8"),
        (CLEAN.encode("utf-16-be"), "line 1: the text is not UTF-8"),
    ],
)
def test_faulty_files(text, message, chunk):
    with pytest.raises(ValueError, match=message):
        read(text, chunk=chunk)


def test_deblur_has_the_width_first_and_may_end_early():
    assert read("2 1 3\n4 5\n0 0 0\nanything", "deblur") == [([[4, 5]], 3)]
    assert read("", "deblur") == []


@in_any_chunks
@pytest.mark.parametrize("cells", ["001\n110", "0 0 1\n110", "001 110", "0\n0\n1\n1.0\n1\n0"])
def test_reach_rows(cells, chunk):
    assert read(f"2 3 1e12\n{cells}", "reach", chunk) == [([[0, 0, 1], [1, 1, 0]], 10**12)]


@pytest.mark.parametrize("cells", ["01\n110", "0011\n10", "021\n110", "0 2 1\n110", "0 011 1 0"])
def test_faulty_reach_rows(cells):
    with pytest.raises(ValueError, match=r"line 2: '\d+' is neither a cell"):
        read(f"2 3 1\n{cells}", "reach")


def test_a_packed_row_longer_than_a_chunk():
    assert read("1 200000 0\n" + "01" * 100_000, "reach") == [([[0, 1] * 100_000], 0)]


def test_numbers_round_as_python_rounds_them(level, rng):
    values = rng.standard_normal(20_000) * 10.0 ** rng.integers(-8, 17, 20_000)
    words = [
        f"{value:.{places}f}"
        for value, places in zip(values, rng.integers(12, size=20_000), strict=True)
    ]
    assert read(f"1 20000 1\n{' '.join(words)}")[0][0] == [[float(word) for word in words]]


def test_short_numbers_of_every_form(level, rng):
    """These are read a word at a time."""
    tokens = [
        "".join(rng.choice(list("0123456789" * 3 + "./-e:"), k)) for k in rng.integers(1, 10, 9000)
    ]
    for token in tokens:
        try:
            expected = [([[1, float(token), 2]], 1)] if abs(float(token)) < 1e308 else None
        except ValueError:
            expected = None
        try:
            found = read(f"1 3 1\n1 {token} 2\n")
        except ValueError:
            found = None
        assert found == expected


@pytest.mark.parametrize("gap", [" ", "\t", ";"])
@pytest.mark.parametrize("chunk", [61, 1000, 1 << 30])
@pytest.mark.parametrize("cols", [2, 9, 129, 700])
def test_runs_of_short_numbers(level, cols, chunk, gap, rng):
    """A longer one now and then breaks a run."""
    sizes = np.where(rng.random((5, cols)) < 0.003, 12, rng.integers(0, 4, (5, cols)))
    rows = [[f"{rng.normal(0, 10**k):.{rng.integers(4)}f}" for k in row] for row in sizes]
    text = f"5 {cols} 1\n" + "\n".join(map(gap.join, rows))
    assert read(text, chunk=chunk) == [([list(map(float, row)) for row in rows], 1)]
    with pytest.raises(ValueError, match="line 6: the row is long"):
        read(text + (gap + "1") * 200, chunk=chunk)
