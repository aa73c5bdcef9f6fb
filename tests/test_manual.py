"""The examples in the docstrings, the README and the manual."""

import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *(ROOT / "docs" / f"{job}.md" for job in ("sites", "cover", "places", "blur", "obstacles")),
]


@pytest.mark.parametrize("name", ["sites", "imaging", "obstacles", "geo"])
def test_docstrings(name):
    failed, attempted = doctest.testmod(import_module(f"fastgrid.{name}"))
    assert attempted and not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page):
    code = "\n".join(re.findall(r"(?s)```pycon\n(.*?)```", page.read_text("utf-8")))
    examples = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


def test_the_three_problems(python):
    readme = PAGES[0].read_text("utf-8")
    samples = re.findall(r"\$ printf '(.*)' \| fastgrid (\w+)\n(.*\n)", readme)
    assert [command for _, command, _ in samples] == ["xm", "deblur", "reach"]
    for text, command, answer in samples:
        result = python("-m", "fastgrid", command, text=text.replace("\\n", "\n"))
        assert result.stdout.decode() == answer


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_first_command(python, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, answers = re.search(
        r"&& fastgrid (.*?) +# prints (.*)", PAGES[0].read_text("utf-8")
    ).groups()
    assert python("-m", "fastgrid", *shlex.split(command)).stdout.decode().split() == answers.split(
        ", "
    )
