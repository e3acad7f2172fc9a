"""Writes expected/ in testdata/translate and testdata/opt by running TensorFlow on each ARGS line.

Usage: python3 tools/expectations.py $(tools/reference/setup) [CASE...]

With the names of cases it runs only those.
"""

import re
import subprocess
import sys
from pathlib import Path

TESTDATA = Path(__file__).resolve().parent.parent / "testdata"
REFERENCES = {"translate": "tf-reference", "opt": "tf-opt-reference"}


def record(reference: Path, case: Path) -> None:
    expected = case.parent / "expected"
    expected.mkdir(exist_ok=True)
    for old in expected.glob(f"{case.name}.*"):
        old.unlink()
    for number, line in enumerate(re.findall(r"^(?:#|//) ARGS: (.*)$", case.read_text(), re.MULTILINE), 1):
        result = subprocess.run(
            [reference, *line.split()], cwd=case.parent, input=case.read_bytes(), check=True, stdout=subprocess.PIPE
        )
        (expected / f"{case.name}.{number}").write_bytes(result.stdout)


def main(home: Path, names: list[str]) -> None:
    for folder, reference in REFERENCES.items():
        for case in sorted([*(TESTDATA / folder).glob("*.pbtxt"), *(TESTDATA / folder).glob("*.mlir")]):
            if case.name in names or not names:
                record(home / "bin" / reference, case)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
