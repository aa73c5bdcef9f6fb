import json
from pathlib import Path

import pytest

from fastgrid import cli


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run_command(command):
        status = cli.main(command.split())
        out, err = capsys.readouterr()
        assert status == 0, err
        return json.loads(out) if "--json" in command else out + err

    return run_command


@pytest.fixture
def refuse(capsys):
    """Run a command that must fail with one line and leave the folder as it was."""

    def run_command(command):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        assert cli.main(command.split()) == 1
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        assert {path: path.read_bytes() for path in Path().iterdir()} == before
        return err

    return run_command
