"""Writes the checkpoints in testdata/checkpoints with TensorFlow: the same values as V1 and as V2, in two shards.

Usage: python tools/checkpoint_samples.py
"""

from pathlib import Path

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).resolve().parent.parent / "testdata/checkpoints"
DTYPES = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "complex64", "bool"]


def write(version: int) -> None:
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        with tf.device("/cpu:1"):
            variables = [v1.Variable(np.array([0, 1, 1], dtype), name=dtype, use_resource=False) for dtype in DTYPES]
        variables.append(v1.Variable(["elm", "", "oak"], name="words", use_resource=False))
        # Each element is its own place. Parts that start past 63 have keys with numbers of two bytes.
        counting = tf.reshape(tf.range(2 * 150), [2, 150])
        columns = v1.get_variable("columns", initializer=counting, partitioner=v1.fixed_size_partitioner(3, axis=1))
        saver = v1.train.Saver([*variables, *columns], sharded=True, write_version=version)
        with v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(v1.global_variables_initializer())
            saver.save(session, str(FOLDER / f"v{version}"), write_meta_graph=False, write_state=False)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    write(1)
    write(2)
