"""Does a job on a SavedModel with TensorFlow, and prints how long that took once TensorFlow was loaded.

Usage: bench_peer.py freeze|stablehlo|run FOLDER [SHAPE|FEED.npz] -o FILE
"""

import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.compiler.mlir.tensorflow_to_stablehlo.python import pywrap_tensorflow_to_stablehlo as converter
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def main(job: str, folder: str, argument: str, destination: Path) -> None:
    start = time.perf_counter()
    if job == "stablehlo":
        destination.write_bytes(converter.savedmodel_to_stablehlo(folder, input_arg_shapes_str=argument))
    else:
        model = tf.saved_model.load(folder)
        serve = model.signatures["serving_default"]
        if job == "freeze":
            destination.write_bytes(convert_variables_to_constants_v2(serve).graph.as_graph_def().SerializeToString())
        else:
            np.savez(destination, **serve(**{key: tf.constant(value) for key, value in np.load(argument).items()}))
    print("work_seconds", time.perf_counter() - start, file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[-1]))
