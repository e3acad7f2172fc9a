"""Times our commands on inputs of awkward shapes, at a size and at a tenth of it.

Each cell is the CPU seconds at the full size, and in brackets how many times those at a tenth.
Needs `cargo build --release`.

Usage: $(tools/reference/setup)/venv/bin/python tools/growth.py [SHAPE...]
"""

import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

import growth_shapes as shapes

BIN = Path(__file__).resolve().parent.parent / "target/release"
ROUNDS = 3

SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "chain": (shapes.chain, 1_000_000),
    "fan in": (shapes.fan_in, 100_000),
    "fan out": (shapes.fan_out, 100_000),
    "functions": (shapes.many_functions, 100_000),
    "deep calls": (shapes.deep_calls, 100_000),
    "variables": (shapes.variables, 100_000),
    "ops with one name": (shapes.one_name, 100_000),
    "replicas": (shapes.replicas, 100_000),
}

# These run in a folder with the input's files.
ON_GRAPHS = {
    "import": "graphdef import graph.pbtxt -o out",
    "translate": "tf-mlir-translate -graphdef-to-mlir graph.pbtxt -o out",
    "inspect": "graphdef inspect graph.pbtxt",
    "freeze": "graphdef freeze graph.pbtxt --output out --checkpoint saved -o out",
    "simplify": "graphdef edit graph.pbtxt --simplify -o out",
}
ON_MODULES = {
    "export": "graphdef export module.mlir -o out",
    "passes": "tf-opt -tf-executor-island-coarsening -tf-executor-break-up-islands module.mlir -o out",
}


def cpu_seconds(command: str, folder: Path) -> float:
    name, *arguments = command.split()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run([BIN / name, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode:
        sys.exit(f"{command} failed: {result.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def prepare(make: Callable[[int], str], size: int, folder: Path) -> dict[str, str]:
    """Writes the files of one input, and returns the commands that take them."""
    text = make(size)
    if not text.startswith("node"):
        (folder / "module.mlir").write_text(text)
        return ON_MODULES
    (folder / "graph.pbtxt").write_text(text)
    cpu_seconds("graphdef import graph.pbtxt -o module.mlir", folder)
    names = [f"v{i}" for i in range(size if make is shapes.variables else 1)]
    slices, values = [""] * len(names), [tf.constant(1.0)] * len(names)
    tf.raw_ops.SaveV2(prefix=str(folder / "saved"), tensor_names=names, shape_and_slices=slices, tensors=values)
    return ON_GRAPHS | ON_MODULES


def cell(command: str, full: Path, tenth: Path) -> str:
    """Taking turns gives both sizes the same share of a busy machine's slow spells."""
    runs = [(cpu_seconds(command, full), cpu_seconds(command, tenth)) for _ in range(ROUNDS)]
    large, small = (statistics.median(side) for side in zip(*runs))
    return f"{large:.2f} ({large / small:.0f})"


def main() -> None:
    jobs = [*ON_GRAPHS, *ON_MODULES]
    print(f"| shape | size | {' | '.join(jobs)} |\n" + "|---" * (2 + len(jobs)) + "|")
    for shape in sys.argv[1:] or SHAPES:
        make, size = SHAPES[shape]
        with tempfile.TemporaryDirectory() as full, tempfile.TemporaryDirectory() as tenth:
            commands = prepare(make, size, Path(full))
            prepare(make, size // 10, Path(tenth))
            cells = [cell(commands[job], Path(full), Path(tenth)) if job in commands else "" for job in jobs]
        print(f"| {shape} | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
