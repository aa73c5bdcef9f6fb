import functools
import math
import os
import re
import subprocess
import sys
import textwrap
import time
from fractions import Fraction
from importlib import import_module
from pathlib import Path

import numpy as np
import plain
import pytest

from fastgrid import NotUniqueError, deblur
from fastgrid.cli.deblur import ERROR

SAMPLES = sorted((Path(__file__).parents[1] / "cases").glob("*.in"))
SHAPES = [(h, w, d) for h in range(1, 11) for w in range(1, 11) for d in range(min(h, w) // 2 + 1)]


@pytest.fixture
def fastgrid(python):
    return functools.partial(python, "-m", "fastgrid")


def case_text(header, rows):
    return "".join(" ".join(map(str, line)) + "\n" for line in [header, *rows])


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_samples(level, fastgrid, sample):
    command, expected = sample.stem.split("-")[0], sample.with_suffix(".out").read_bytes()
    for result in fastgrid(command, text=sample.read_bytes()), fastgrid(command, str(sample)):
        assert (result.stdout, result.stderr, result.returncode) == (expected, b"", 0)


@functools.cache
def exact_cases():
    """Input and output for every regular shape, the singular shapes, and the count of ties."""
    rng, text, answers, singular, ties = np.random.default_rng(1), "", [], [], 0
    for rows, cols, distance in SHAPES:
        cents = rng.integers(-2000, 10_000, (4, rows, cols))
        solved = plain.exact_deblur(cents.astype(object) * Fraction(1, 100), distance)
        if solved is None:
            singular.append((rows, cols, distance))
            continue
        ties += sum((value * 100).denominator == 2 for value in solved.flat)
        for image, answer in zip(cents / 100, solved, strict=True):
            text += case_text((cols, rows, distance), image)
            lines = ("".join(plain.fixed(value, 2).rjust(8) for value in row) for row in answer)
            answers.append("".join(line + "\n" for line in lines))
    return text, "\n".join(answers), singular, ties


def test_every_deblur_shape_against_exact_arithmetic(level, fastgrid):
    text, expected, singular, ties = exact_cases()
    assert (len(SHAPES), len(singular)) == (265, 52) and ties > 50
    assert fastgrid("deblur", text=text).stdout.decode() == expected
    for rows, cols, distance in singular:
        with pytest.raises(NotUniqueError):
            deblur(np.ones((rows, cols)), distance)


def test_batches_change_no_byte(fastgrid, tmp_path):
    text, expected, *_ = exact_cases()
    first = case_text((11, 1, 0), [[-0.005, 9998.995, -9999.5, 1e9, 0, 5, 50, 500, -5, -50, -500]])
    line = "   -0.01 9999.00-9999.501000000000.00    0.00    5.00   50.00  500.00   -5.00  -50.00"
    (tmp_path / "cases").write_text(text * 2 + first + text * 3)
    result = fastgrid("deblur", str(tmp_path / "cases")).stdout.decode()
    assert result == "\n".join([*[expected] * 2, line + " -500.00\n", *[expected] * 3])


def test_the_stated_deblur_error_bounds_every_shape():
    for shape in set(SHAPES) - set(exact_cases()[2]):
        matrix = plain.blur_matrix(*shape)
        assert 2 * 2.0**-53 * (abs(np.linalg.inv(matrix)) @ matrix.sum(axis=1)).max() <= ERROR


def test_deblur_beyond_the_usual_limits(fastgrid, rng):
    for rows, cols, distance in (12, 13, 2), (200, 251, 3):
        image = rng.integers(256, size=(rows, cols))
        text = case_text((cols, rows, distance), plain.blur(image, distance))
        assert (
            np.loadtxt(fastgrid("deblur", text=text).stdout.splitlines(), ndmin=2) == image
        ).all()


def test_xm_against_the_definition(level, fastgrid, rng):
    text = expected = ""
    for radius in 0, 1, 2.5, 7.3, 11, 300:
        grid = rng.integers(-3000, 10_000, rng.integers(1, 60, size=2)) / 100
        text += case_text((*grid.shape, radius), grid)
        expected += f"{plain.best_sites(grid, radius, 1)[0][2]:.3f}\n"
    for workers in "13":
        assert fastgrid("xm", text=text, FASTGRID_WORKERS=workers).stdout.decode() == expected


@pytest.mark.parametrize(("last", "cause"), [("1", ""), ("1e308", "too large"), ("x", "number")])
def test_cases_solved_while_the_next_is_read(fastgrid, tmp_path, rng, last, cause):
    """Two threads give what one does, and a fault of the solver comes before a later one."""
    grids = rng.integers(1000, size=(4, 130, 130)).tolist()
    grids[2][-1][-9:] = [last] * 9
    text = "".join(case_text((130, 130, 9), grid) for grid in grids) + "1 1" * bool(cause)
    (path := tmp_path / "cases").write_text(text)
    piped = fastgrid("xm", text=text, FASTGRID_WORKERS="1")
    named = fastgrid("xm", str(path), FASTGRID_WORKERS="2")
    assert (named.stdout, named.stderr) == (piped.stdout, piped.stderr)
    assert named.stdout.count(b"\n") == (2 if cause else 4)
    assert re.match(cause and f"fastgrid xm: case 3, .*{cause}", named.stderr.decode())


def test_halves_round_away_from_zero_and_zero_has_no_sign(fastgrid):
    values = ["1.0005", "-1.0005", "0.9995", "-0.0004", "1.00049999", "123456789.0125", "1e20"]
    result = fastgrid("xm", text="".join(f"1 1 1\n{value}\n" for value in values))
    assert result.stdout.decode().split() == [plain.fixed(Fraction(value), 3) for value in values]
    result = fastgrid("deblur", text="4 1 0\n1.005 -0.004 -2.675 -123456.785")
    assert result.stdout == b"    1.01    0.00   -2.68-123456.79\n"


@pytest.mark.parametrize("option", [["--decimals", "6"], ["--decimals=6"]])
def test_reach_decimals(fastgrid, option):
    assert fastgrid("reach", *option, text="2 3 0\n000\n000").stdout == b"%.6f\n" % math.sqrt(5)


@pytest.mark.parametrize(
    ("command", "text", "printed", "message"),
    [
        ("xm", "1 1 1\n2\n1 2 1\n3 x\n", "2.000\n", "case 2, line 4: 'x' is not a number"),
        ("deblur", "1 1 0\n2\n3 2 1\n5 5 5\n5 5 5", "    2.00\n", "case 2, line 3: no unique"),
        ("reach", "1 1 1\n1\n1 1 0\n1", "0.0000000000\n", "case 2, line 3: no cell is usable"),
    ],
)
def test_a_fault_is_one_line_after_the_earlier_answers(fastgrid, command, text, printed, message):
    result = fastgrid(command, text=text)
    assert (result.stdout.decode(), result.returncode) == (printed, 1)
    assert re.fullmatch(f"fastgrid {command}: {message}.*\n", result.stderr.decode())


@pytest.mark.parametrize(
    ("arguments", "status"),
    [([], 2), (["xn"], 2), (["xm", "-x"], 2), (["reach", "--decimals"], 2), (["xm", "absent"], 1)],
)
def test_wrong_usage(fastgrid, arguments, status):
    result = fastgrid(*arguments)
    assert result.returncode == status and b"fastgrid" in result.stderr
    assert b"Traceback" not in result.stderr


def test_the_environment(level, fastgrid):
    assert f"SIMD {level}, workers 5" in fastgrid("--version", FASTGRID_WORKERS="5").stdout.decode()
    for name in "FASTGRID_SIMD", "FASTGRID_WORKERS":
        result = fastgrid("xm", **{name: "many"})
        assert result.returncode == 1 and result.stderr.startswith(f"fastgrid xm: {name}".encode())


@pytest.mark.parametrize("command", ["xm", "deblur", "reach"])
def test_the_example_in_the_help_is_true(fastgrid, command):
    usage = import_module(f"fastgrid.cli.{command}").HELP
    assert usage in fastgrid("--help").stdout.decode().replace(os.linesep, "\n")
    example = textwrap.dedent(usage.split("\n\n")[1])
    answer = re.search("gives(.*)", example)
    result = fastgrid(command, text=example.replace(answer[0], ""))
    assert result.stdout.decode().split() == answer[1].split()


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_no_heavy_import(python, sample):
    result = python("-X", "importtime", "-m", "fastgrid", sample.stem.split("-")[0], str(sample))
    imported = set(re.findall(r"\| +(\S+)\n", result.stderr.decode()))
    assert "fastgrid.cli" in imported and not imported & {"numpy", "typing", "argparse"}


@pytest.mark.parametrize(
    ("command", "case", "answer"),
    [("xm", b"1 2 1\n3 4\n", b"4.000\n"), ("deblur", b"1 1 0\n4\n", b"    4.00\n")],
)
def test_streaming_and_a_closed_pipe(command, case, answer):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-m", "fastgrid", command], bufsize=0, **pipes
    ) as process:
        process.stdin.write(case)
        assert process.stdout.readline() == answer
        process.stdout.close()
        process.stdin.write(case)
        assert process.stderr.read() == b""


@pytest.mark.parametrize("more", ["\n", "1 1 1\n"])
def test_a_large_case_is_answered_while_the_pipe_stays_open(more):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "fastgrid", "xm"], **pipes) as process:
        process.stdin.write((case_text((130, 130, 1), [[7] * 130] * 130) + more).encode())
        process.stdin.flush()
        assert process.stdout.readline() == b"7.000\n"
        process.kill()


@pytest.mark.skipif(os.name != "posix", reason="needs non-blocking pipes")
def test_a_stalled_pipe_is_not_the_end():
    """Both pipes are non-blocking. The input stalls, and the output fills before it is read."""
    (source, feed), (drain, sink) = os.pipe(), os.pipe()
    os.set_blocking(source, False)
    os.set_blocking(sink, False)
    command = [sys.executable, "-m", "fastgrid", "deblur"]
    with subprocess.Popen(command, stdin=source, stdout=sink) as process, open(drain, "rb") as out:
        os.close(source)
        os.close(sink)
        os.write(feed, b"1 1 0\n7\n2 1 0\n5 12")
        assert out.readline() == b"    7.00\n"
        for part in b"345\n", b"100 100 0\n" + b"1\n" * 10_000:
            time.sleep(0.1)
            os.write(feed, part)
        os.close(feed)
        time.sleep(0.1)
        assert out.read() == b"\n    5.0012345.00\n\n" + (b"    1.00" * 100 + b"\n") * 100
    assert process.returncode == 0


@pytest.mark.skipif(os.name != "posix", reason="needs a shell")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"xm '{SAMPLES[-1]}' >&-", "fastgrid xm: standard output is closed\n"),
        ("xm <&-", "fastgrid xm: standard input is closed\n"),
        ("sites absent.csv --radius 1 2>&-", ""),
    ],
    ids=["output", "input", "errors"],
)
def test_a_closed_stream(arguments, message):
    command = f"'{sys.executable}' -m fastgrid {arguments}"
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (1, "", message)
