"""The examples of the README and of docs/python.md print what they show."""

import doctest
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(page):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page, page, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert outcome.attempted and not outcome.failed
    assert not blocks(page, "python"), "such a block is not tested"


def test_the_readmes_commands():
    """A line of `...` stands for lines that are left out."""
    environment = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    examples = re.split(r"^\$ ", "".join(blocks("README.md", "console")), flags=re.MULTILINE)[1:]
    assert len(examples) >= 5
    for example in examples:
        line, _, shown = example.partition("\n")
        done = subprocess.run(line, shell=True, env=environment, text=True, capture_output=True, check=False)
        printed = done.stderr + done.stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), f"$ {line}\n{printed}"
