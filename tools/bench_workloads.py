"""Builds the benchmark's inputs, once, beside the reference."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from google.protobuf import text_format
from tensorflow.core.framework.graph_pb2 import GraphDef

MODELS = Path(__file__).resolve().parent.parent / "testdata/models"
# The interpreter is the one that reference/setup installs.
HOME = Path(sys.prefix).parent
REFERENCE, OPT_REFERENCE = HOME / "bin/tf-reference", HOME / "bin/tf-opt-reference"
FOLDER = HOME / "bench-inputs"
IMAGE = (96, 96, 3)


def load(file: Path) -> GraphDef:
    return GraphDef.FromString(file.read_bytes())


def copies(name: str, count: int) -> GraphDef:
    """`count` renamed copies of a graph, each with its own functions."""
    original = load(MODELS / name)
    result = GraphDef(versions=original.versions)
    for index in range(count):
        copy = GraphDef(node=original.node, library=original.library)
        for node in copy.node:
            node.name = f"tower{index}/{node.name}"
            node.input[:] = [f"^tower{index}/{i[1:]}" if i[0] == "^" else f"tower{index}/{i}" for i in node.input]
            if "_class" in node.attr:
                groups = node.attr["_class"].list.s
                groups[:] = [g.replace(b"loc:@", b"loc:@tower%d/" % index) for g in groups]
        for function in copy.library.function:
            function.signature.name += f"_t{index}x"
        for node in [*copy.node, *(n for f in copy.library.function for n in f.node_def)]:
            for value in node.attr.values():
                for callee in [value.func] if value.HasField("func") else value.list.func:
                    callee.name += f"_t{index}x"
        result.MergeFrom(copy)
    return result


def weights(layers: int) -> GraphDef:
    """A chain of dense layers with 4 MiB of weights each."""
    import tensorflow as tf

    numbers = np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 1024])
        for _ in range(layers):
            x = tf.nn.relu(x @ tf.constant(numbers.standard_normal((1024, 1024), np.float32)))
    return graph.as_graph_def()


def training(network: str) -> GraphDef:
    """One step of Adam on a Keras application, with shapes."""
    import keras
    import tensorflow as tf

    model, optimizer = getattr(keras.applications, network)(weights=None), keras.optimizers.Adam()
    variables = model.trainable_variables
    optimizer.build(variables)

    def step(images: tf.Tensor, labels: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            losses = keras.losses.sparse_categorical_crossentropy(labels, model(images, training=True))
        optimizer.apply(tape.gradient(losses, variables), variables)

    inputs = tf.TensorSpec([8, *model.input_shape[1:]]), tf.TensorSpec([8], tf.int32)
    return tf.function(step, autograph=False).get_concrete_function(*inputs).graph.as_graph_def(add_shapes=True)


def saved_model(network: str) -> Path:
    """A Keras application with random weights, and the input `image`."""
    folder = FOLDER / f"{network}-{IMAGE[0]}"
    if not folder.exists():
        import keras

        partial = folder.with_suffix(".partial")
        image = keras.Input(IMAGE, name="image")
        getattr(keras.applications, network)(weights=None, input_tensor=image).export(str(partial), verbose=False)
        partial.rename(folder)
    return folder


def images(count: int) -> Path:
    """A batch for `saved_model`, as a `.npz` file."""
    file = FOLDER / f"images-{count}.npz"
    np.savez(file, image=np.random.default_rng(0).standard_normal((count, *IMAGE), np.float32))
    return file


RECIPES: dict[str, Callable[[], GraphDef]] = {
    "small": lambda: load(MODELS / "convnet-frozen.pb"),
    "training": lambda: training("DenseNet121"),
    "inception-training": lambda: training("InceptionV3"),
    "nodes": lambda: copies("train_resource-shapes.pb", 100),
    "nodes-x10": lambda: copies("train_resource-shapes.pb", 1000),
    "functions": lambda: copies("lstm-functions.pb", 50),
    "weights": lambda: weights(25),
    "weights-x10": lambda: weights(250),
}


def path(name: str, suffix: str) -> Path:
    """The workload as `.pb`, `.pbtxt`, or TensorFlow's `.mlir` of it."""
    file = FOLDER / (name + suffix)
    if not file.exists():
        FOLDER.mkdir(exist_ok=True)
        partial = file.with_suffix(".partial")
        if suffix == ".pb":
            partial.write_bytes(RECIPES[name]().SerializeToString(deterministic=True))
        elif suffix == ".pbtxt":
            partial.write_text(text_format.MessageToString(load(path(name, ".pb"))))
        else:
            flags = ["-graphdef-to-mlir", "-mlir-print-debuginfo"]
            subprocess.run([REFERENCE, *flags, path(name, ".pb"), "-o", partial], check=True)
        partial.rename(file)
    return file
