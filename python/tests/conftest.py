"""Every test runs in a new folder that has a copy of the test data, as a fresh clone has."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    for folder in ("edit", "freeze", "inspect", "malformed", "models", "saved_model", "shipping", "translate"):
        shutil.copytree(ROOT / "testdata" / folder, tmp_path / "testdata" / folder)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs one of the commands that were installed with the module."""

    def run(line, status=0):
        name, *arguments = line.split()
        done = subprocess.run([Path(sysconfig.get_path("scripts"), name), *arguments], capture_output=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout

    return run


@pytest.fixture
def command_json(command):
    return lambda line, status=0: json.loads(command(f"graphdef {line} --json", status))
