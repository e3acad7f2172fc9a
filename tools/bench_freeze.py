"""Freezes a SavedModel with TensorFlow, and prints how long that took once TensorFlow was loaded.

Usage: bench_freeze.py FOLDER -o FILE
"""

import sys
import time
from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def main(folder: str, destination: Path) -> None:
    start = time.perf_counter()
    model = tf.saved_model.load(folder)
    frozen = convert_variables_to_constants_v2(model.signatures["serving_default"])
    destination.write_bytes(frozen.graph.as_graph_def().SerializeToString())
    print("work_seconds", time.perf_counter() - start, file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[3]))
