"""Times our commands and TensorFlow's in turn on the same files.

Ours is the whole process. TensorFlow's is its work alone, without the time to load its libraries.
Needs `cargo build --release` and GNU time.

Usage: $(tools/reference/setup)/venv/bin/python tools/bench.py [WORKLOAD...]
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import bench_workloads as workloads

BIN = Path(__file__).resolve().parent.parent / "target/release"
TRANSLATE, OPT, GRAPHDEF = BIN / "tf-mlir-translate", BIN / "tf-opt", BIN / "graphdef"
MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None
IMPORT = ["-graphdef-to-mlir", "-mlir-print-debuginfo"]

# The input's suffix, and the translator's flags.
JOBS = {
    "import": (".pb", IMPORT),
    "import text": (".pbtxt", IMPORT),
    "export": (".mlir", ["-mlir-to-graphdef", "-binary"]),
    "export text": (".mlir", ["-mlir-to-graphdef"]),
}
PASSES = {
    "none": [],
    "coarsen, break up": ["-tf-executor-island-coarsening", "-tf-executor-break-up-islands"],
    "standard pipeline": ["-tf-standard-pipeline"],
}
NETWORKS = ["MobileNetV2", "ResNet50"]

Command = list[str | Path]


def measure(command: Command) -> tuple[float, float]:
    """The seconds and the peak MB of one run."""
    with tempfile.TemporaryDirectory(dir=MEMORY) as scratch:
        output = Path(scratch, "out.npz" if "run" in command else "out")
        timed = ["/usr/bin/time", "-f", "peak_kb %M", *command, "-o", output]
        start = time.perf_counter()
        log = subprocess.run([str(word) for word in timed], check=True, capture_output=True).stderr
        elapsed = time.perf_counter() - start
    work = re.search(rb"work_seconds (\S+)", log)
    return float(work[1]) if work else elapsed, int(re.findall(rb"peak_kb (\d+)", log)[-1]) / 1e3


def medians(runs: list[tuple[float, float]]) -> tuple[float, float]:
    return statistics.median(seconds for seconds, _ in runs), statistics.median(peak for _, peak in runs)


@dataclass
class Job:
    name: str
    file: Path
    theirs: Command
    ours: Command


def network_jobs(network: str) -> Iterator[Job]:
    folder, shape = workloads.saved_model(network), ",".join(map(str, (1, *workloads.IMAGE)))
    weights = next(folder.glob("variables/*.data-*"))
    peer: Command = [sys.executable, Path(__file__).with_name("bench_peer.py")]
    yield Job("freeze", weights, [*peer, "freeze", folder], [GRAPHDEF, "freeze", folder])
    lowering: Command = [GRAPHDEF, "import", folder, "--stablehlo", f"--input=image=[{shape}]"]
    yield Job("import --stablehlo", weights, [*peer, "stablehlo", folder, shape], lowering)
    for count in (1, 256):
        feed = workloads.images(count)
        running: Command = [GRAPHDEF, "run", folder, "--feed", feed]
        yield Job(f"run, batch {count}", weights, [*peer, "run", folder, feed], running)


def jobs(workload: str) -> Iterator[Job]:
    if workload in NETWORKS:
        yield from network_jobs(workload)
    elif workload == "passes":
        file = workloads.path("training", ".mlir")
        for name, flags in PASSES.items():
            yield Job(name, file, [workloads.OPT_REFERENCE, "-time", *flags, file], [OPT, *flags, file])
    else:
        for name, (suffix, flags) in JOBS.items():
            if not ("text" in name and workload == "weights-x10"):
                file = workloads.path(workload, suffix)
                theirs: Command = [workloads.REFERENCE, "-time", *flags, file]
                yield Job(name, file, theirs, [TRANSLATE, *flags, file])


def compare(names: list[str]) -> None:
    print("| workload | job | input MB | TF s | ours s | times faster | TF MB | ours MB |")
    print("|---" * 8 + "|")
    for workload in names:
        rounds = 1 if workload.endswith("x10") else 3
        for job in jobs(workload):
            # Ours follows TensorFlow's, so it finds no warm caches.
            pairs = [(measure(job.theirs), measure(job.ours)) for _ in range(rounds)]
            (theirs, their_peak), (ours, our_peak) = (medians(list(side)) for side in zip(*pairs))
            print(
                f"| {workload} | {job.name} | {job.file.stat().st_size / 1e6:.1f} | {theirs:.3f} | {ours:.3f}"
                f" | {theirs / ours:.1f} | {their_peak:.0f} | {our_peak:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    compare(sys.argv[1:] or [*workloads.RECIPES, "passes", *NETWORKS])
