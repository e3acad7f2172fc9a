"""The examples of the README and the manual run, and print what they show."""

import doctest
import inspect
import operator
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import graphdef
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/shipping.md"])
def test_python_examples(page):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page, page, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert outcome.attempted and not outcome.failed
    assert not blocks(page, "python"), "such a block is not tested"


def shell(line):
    environment = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    return subprocess.run(line, shell=True, env=environment, text=True, capture_output=True, check=False)


PAGES_WITH_OUTPUT = ["edit", "freeze", "limits", "run", "shipping", "simplify", "weights", "writing"]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES_WITH_OUTPUT)])
def test_commands_with_their_output(page):
    """A line of `...` stands for lines that are left out."""
    examples = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]
    assert examples
    for example in examples:
        line, _, shown = example.partition("\n")
        done = shell(line)
        printed = done.stderr + done.stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), f"$ {line}\n{printed}"


@pytest.mark.parametrize(
    "page", ["compatibility", "containers", "device-passes", "edit", "passes", "saved-model-dialect", "translate"]
)
def test_commands_on_a_readers_own_files(page):
    """Stand-ins have the names of files and nodes that the page uses."""
    shutil.copytree("testdata/freeze/dense", "saved_model")
    shutil.copy(ROOT / "testdata/device/replicated.mlir", "program.mlir")
    shutil.copy(ROOT / "testdata/device/sharded.pbtxt", ".")
    shutil.copytree(ROOT / "testdata/containers/tfjs_graph_model", "web_model")
    np.save("kernel.npy", np.ones((3, 2), np.float32))
    for line in ("convert {} -o model.pb", "convert {} -o frozen.pb", "import {} -o model.mlir"):
        assert shell("graphdef " + line.format("testdata/edit/manual.pbtxt")).returncode == 0
    in_tables = re.findall(r"\| `(graphdef .* -o .*)` \|$", (ROOT / f"docs/{page}.md").read_text(), re.MULTILINE)
    lines = "".join(blocks(f"docs/{page}.md", "sh")).splitlines() + in_tables
    assert lines
    for line in lines:
        done = shell(line)
        assert done.returncode == 0, f"$ {line}\n{done.stderr}"


def test_every_function_and_keyword_that_the_manual_lists_exists():
    section = (ROOT / "docs/python.md").read_text().split("## From command to function")[1].split("\n## ")[0]
    cells = [row.split(" | ")[1] for row in section.splitlines() if row.startswith("| `")]
    named = [found for cell in cells for found in re.findall(r"`([\w.]+)(?:\((.*?)\))?`", cell)]
    assert len(named) > 40
    for path, arguments in named:
        member = operator.attrgetter(path)(graphdef)
        for keyword in re.findall(r"(\w+)=", arguments):
            assert keyword in inspect.signature(member).parameters, f"{path} has no {keyword}"


def test_links_lead_to_pages_and_headings():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\(([^#)]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"
