"""Runs pipelines on random modules, in our tf-opt and in TensorFlow's, and prints the shortest that differs.

Usage: python3 tools/pass_check.py $(tools/reference/setup) target/release/tf-opt [MODULES]
"""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pass_random

MARKER = "// -----\n"
TO_EXECUTOR, TO_REGIONS = "-tf-functional-to-executor-conversion", "-tf-functional-control-flow-to-regions"
BREAK_UP, COARSEN = "-tf-executor-break-up-islands", "-tf-executor-island-coarsening"
UPDATE = "-tf-executor-split-into-island-per-op -tf-executor-update-control-dependencies"
TO_DATA = "-tf-executor-convert-control-to-data-outputs"

PIPELINES: dict[str, Callable[[int], str]] = {
    BREAK_UP: pass_random.graph,
    f"{COARSEN} {BREAK_UP}": pass_random.graph,
    f"-tf-executor-graph-pruning {COARSEN} -tf-executor-to-functional-conversion": pass_random.graph,
    f"{TO_EXECUTOR} {BREAK_UP}": pass_random.functions,
    f"{TO_REGIONS} {TO_EXECUTOR} {UPDATE}": pass_random.functions,
    f"{TO_REGIONS} -tf-region-control-flow-to-functional": pass_random.functions,
    # TensorFlow takes a loop inside a region for all that its island holds, and drops the rest.
    f"{TO_EXECUTOR} {BREAK_UP} {TO_DATA}": partial(pass_random.functions, has_regions=False),
}


def run(command: Path, pipeline: str, modules: list[str]) -> subprocess.CompletedProcess[str]:
    words = [str(command), "-split-input-file", *pipeline.split()]
    return subprocess.run(words, input=MARKER.join(modules), capture_output=True, text=True, check=False)


def outputs(command: Path, pipeline: str, modules: list[str]) -> list[str | None]:
    """One for each module: empty if it is refused, and None if the command crashes on it."""
    result = run(command, pipeline, modules)
    if result.returncode >= 0:
        return [part.strip() for part in result.stdout.split(MARKER)]
    if len(modules) == 1:
        return [None]
    middle = len(modules) // 2
    return outputs(command, pipeline, modules[:middle]) + outputs(command, pipeline, modules[middle:])


def agrees(reference: Path, ours: Path, pipeline: str, modules: list[str]) -> bool:
    """Leaves out the modules that TensorFlow breaks: it crashes, or makes an island wait for itself."""
    differing, broken = [], 0
    theirs = outputs(reference, pipeline, modules)
    for module, expected, found in zip(modules, theirs, outputs(ours, pipeline, modules), strict=True):
        if found is not None and found == expected:
            continue
        if found and (expected is None or "does not dominate" in run(reference, pipeline, [module]).stderr):
            broken += 1
        else:
            differing.append(module)
    print(f"{pipeline}: {len(differing)} of {len(modules)} differ; TensorFlow breaks {broken}")
    if differing:
        print(min(differing, key=len))
    return not differing


def main(home: str, ours: str, count: str = "1000") -> int:
    reference = Path(home, "bin", "tf-opt-reference")
    verdicts = [
        agrees(reference, Path(ours), pipeline, [write(seed) for seed in range(int(count))])
        for pipeline, write in PIPELINES.items()
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
