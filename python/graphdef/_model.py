"""A model, and what can be asked of it and made of it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal, cast, overload

from . import _native, results
from ._arguments import Encoding, Inputs, Names, Path, Source, Target, content_or_path, names, reading, typed_names
from ._arrays import to_array, to_value
from ._errors import ArgumentError
from ._graph import Graph, attr_text
from ._view import Page
from ._weights import Weights, load_weights

if TYPE_CHECKING:
    from ._arrays import Array


class Model:
    """A TensorFlow graph with its functions, and its container: signatures, checkpoint and assets.

    A model never changes. Each edit returns a new one, which shares the weights.
    """

    #: What `freeze` did, if it made this model.
    freeze_report: results.FreezeReport | None
    #: What `edit` or `simplify` did, if it made this model.
    edit_report: results.EditReport | None
    #: What `quantize` has cost, if it made this model.
    quantize_report: results.QuantizeReport | None
    #: What `join` did, if it made this model.
    join_report: results.JoinReport | None

    def __init__(self, native: _native.Model) -> None:
        """Use `load` or `from_mlir`."""
        self._native = native
        self.freeze_report = self.edit_report = self.join_report = self.quantize_report = None
        # The inputs and outputs that it was last cut to, for the signature of a SavedModel.
        self._ends: tuple[list[str], list[str]] = ([], [])

    def __repr__(self) -> str:
        file = self._native.file()
        return f"<graphdef.Model: {self._native.kind()}{f' from {file!r}' if file else ''}>"

    def _repr_svg_(self) -> str:
        return self.draw()

    def _forced_if(self, force: bool) -> Model:
        if not force:
            return self
        forced = Model(self._native.forced())
        forced._ends = self._ends
        return forced

    def _own_outputs(self) -> list[str]:
        """The outputs that the graph was just frozen or joined to. It has no signature that says so."""
        return self._ends[1] if self.freeze_report or self.quantize_report or self.join_report else []

    @cached_property
    def weights(self) -> Weights:
        """The checkpoint's tensors, or else the graph's constants, as NumPy arrays by name."""
        return Weights(_native.Weights.of_model(self._native))

    def summary(self) -> results.Summary:
        """Gives the inputs, outputs, signatures, ops and sizes, as `graphdef inspect` does."""
        return cast(results.Summary, json.loads(self._native.summary()))

    def layers(self) -> list[results.Layer]:
        """Gives each layer's output type, parameters and multiply-adds, as `graphdef inspect --layers` does."""
        return cast(list[results.Layer], json.loads(self._native.layers()))

    def check(self, *, deep: bool = False, safe: bool = False, target: Target | None = None) -> results.Check:
        """Says whether TensorFlow will load and run the model: every problem, each with its cure.

        Args:
            deep: Read every tensor of the checkpoint, and verify its checksum.
            safe: Count ops that read or write files, use the network or run Python as errors.
            target: List what this runtime lacks: as warnings what `freeze` or `edit` with it mends, and else as errors.
        """
        options = {"deep": deep, "safe": safe, "target": names(target or ())}
        return cast(results.Check, json.loads(self._native.check(options)))

    def nodes(
        self,
        *,
        op: Names = (),
        name: str | None = None,
        function: str | None = None,
        signature: str | None = None,
        main: bool = False,
        everywhere: bool = False,
    ) -> list[results.Node]:
        """Lists nodes with their types, consumers and attributes: those that the signature runs, if there is one.

        Args:
            op: Only nodes with this op, or one of these.
            name: Only nodes in whose name this regular expression finds a match.
            function: List this function.
            signature: List what this signature runs.
            main: List the whole main graph, with its saver, and no function.
            everywhere: List the main graph and every function.
        """
        scope = {"function": function, "signature": signature, "main": main, "everywhere": everywhere}
        _at_most_one(**scope)
        listed = self._native.nodes({"op": names(op), "name": name, **scope})
        return cast(list[results.Node], json.loads(listed))

    def tensor(self, name: str, *, function: str | None = None, values: int | None = 100) -> results.Tensor:
        """Gives the statistics and first values of a constant or variable. See `Weights.describe`."""
        return self.weights.describe(name, function=function, values=values)

    def run(
        self,
        feeds: Mapping[str, object] | None = None,
        *,
        signature: str | None = None,
        inputs: Inputs = (),
        outputs: Names = (),
        max_steps: int | None = None,
    ) -> dict[str, Array]:
        """Computes the outputs as TensorFlow does, and returns them by key or name.

        Args:
            feeds: Arrays, numbers or lists, by key or tensor name. An input that is not fed gets seeded random values.
            signature: Take the inputs and outputs from this one. The default is `serving_default`, or the only one.
            inputs: Tensors that are inputs, or the shapes of inputs that are not fed.
            outputs: Keys or tensors to compute.
            max_steps: The most passes that all loops may take together. The default is a million.
        """
        computed = self._native.compute(_running(feeds, signature, inputs, outputs or self._own_outputs(), max_steps))
        return {name: to_array(tensor) for name, tensor in computed}

    def view(self, path: Path | None = None, *, other: Model | None = None, force: bool = False) -> Page:
        """Returns the page of `graphdef view`, which a notebook shows.

        Args:
            path: Also write it to this file.
            other: Mark what this model has added, removed and changed.
            force: Write over a model's file too.
        """
        return Page(_native.view(self._native, other._native if other else None, {"path": path, "force": force}))

    def draw(
        self,
        path: Path | None = None,
        *,
        format: Literal["svg", "dot"] | None = None,
        depth: int | None = None,
        scope: str | None = None,
        around: str | None = None,
        function: str | None = None,
        signature: str | None = None,
        everything: bool = False,
        force: bool = False,
    ) -> str:
        """Returns a picture, with name scopes collapsed to fit a page.

        Args:
            path: Also write it to this file.
            format: The default is what the path's extension says, or else SVG.
            depth: Give a box to each name scope this many levels deep.
            scope: Draw what is in this name scope, or in the box of this name.
            around: Draw only this node and those nearest to it.
            function: Draw this function.
            signature: Draw what this signature runs.
            everything: Draw the whole main graph, with its weights and the nodes that train, save and check.
            force: Write over a model's file too.
        """
        _at_most_one(function=function, signature=signature)
        _at_most_one(around=around, everything=everything)
        _at_most_one(around=around, scope=scope)
        chosen = format or os.path.splitext(path or "")[1][1:].lower() or "svg"
        if chosen not in ("svg", "dot", "gv"):
            raise ArgumentError(f"a picture is svg or dot, not {chosen!r}")
        if depth is not None and depth < 1:
            raise ArgumentError("the depth is a number from 1 on")
        shown = {"around": around, "function": function, "signature": signature, "everything": everything}
        return self._native.draw(
            {**shown, "scope": scope, "depth": depth, "dot": chosen != "svg", "path": path, "force": force}
        ).decode()

    def freeze(
        self,
        *,
        signature: str | None = None,
        inputs: Inputs = (),
        outputs: Names = (),
        keep_variables: Names = (),
        asset_folder: Path | None = None,
        simplify: bool = False,
        target: Target | None = None,
        state_as_io: bool = False,
        saved_model: bool = False,
        force: bool = False,
    ) -> Model:
        """Makes one graph without variables or calls, with the checkpoint's values as constants.

        Its `freeze_report` names the inputs and outputs, and any node that must run before the first use.

        Args:
            signature: Take the inputs and outputs from this one. The default is `serving_default`, or the only one.
                The path of a function, such as `__call__`, will do too.
            inputs: Tensors or keys of the signature, as `NAME[:PORT][=TYPE]` with a type such as `f32[1,?,3]`.
                A dictionary gives each name a type, or a shape such as `[1, None, 3]`.
            outputs: Tensors or keys of the signature to compute.
            keep_variables: Variables that stay variables, by name or checkpoint key.
            asset_folder: Where the graph will read its asset files. Without it, a vocabulary becomes constants.
            simplify: Also do what `simplify` does.
            target: Simplify, and make the rewrites that this runtime needs. What it then lacks is a fault.
            state_as_io: Make an input `NAME` and an output `NAME/next` of each variable that the model writes.
            saved_model: Give a SavedModel for serving, with the signature's keys and the assets.
            force: Follow links out of the model's folder, and let the result be saved with faults.
        """
        native, text = self._forced_if(force)._native.freeze(
            {
                **_freezing(signature, inputs, outputs, keep_variables, asset_folder, saved_model),
                "simplify": simplify,
                "target": names(target or ()),
                "state_as_io": state_as_io,
            }
        )
        frozen, report = Model(native), cast(results.FreezeReport, json.loads(text))
        frozen.freeze_report = report
        if not saved_model:
            frozen._ends = _names_of_ends(report)
        return frozen

    def quantize(
        self,
        calibration: Mapping[str, Array] | None = None,
        *,
        method: Literal["min-max", "percentile", "mse"] | None = None,
        except_layers: str | None = None,
        min_snr: float | None = None,
        feeds: Mapping[str, object] | None = None,
        signature: str | None = None,
        inputs: Inputs = (),
        outputs: Names = (),
        keep_variables: Names = (),
        asset_folder: Path | None = None,
        saved_model: bool = False,
        force: bool = False,
    ) -> Model:
        """Freezes and simplifies the model, and stores its weights as int8. Its `quantize_report` has the error.

        The arguments from `signature` on are those of `freeze`.

        Args:
            calibration: Examples for each input, along the first axis. Weights and activations then get FakeQuant
                nodes, and the weights stay floats.
            method: How calibration chooses ranges. The default is `min-max`.
            except_layers: A regular expression. A layer stays float if the name of its op or its weights matches.
            min_snr: Leave the worst layers float until each output has this signal-to-noise ratio, in dB.
            feeds: The inputs on which the error is measured. The default is the examples, or else random values.
        """
        native, text = self._forced_if(force)._native.quantize(
            {
                **_freezing(signature, inputs, outputs, keep_variables, asset_folder, saved_model),
                "simplify": True,
                "calibration": None if calibration is None else _values(calibration),
                "method": [method] if method else [],
                "except": except_layers,
                "min_snr": min_snr,
                "feeds": _values(feeds),
            }
        )
        quantized, report = Model(native), cast(results.QuantizeReport, json.loads(text))
        quantized.quantize_report = report
        if not saved_model:
            quantized._ends = _names_of_ends(report["frozen"])
        return quantized

    def simplify(self) -> Model:
        """Strips what does nothing, and folds constants and batch norms."""
        return self.edit(simplify=True)

    def edit(
        self,
        *,
        set_weights: Mapping[str, object] | Path | None = None,
        set: Mapping[str, object] | None = None,
        set_attrs: Mapping[str, Mapping[str, object]] | None = None,
        replace: Mapping[str, str] | None = None,
        bypass: Names = (),
        inputs: Inputs = (),
        outputs: Names = (),
        batch: int | Literal["?"] | None = None,
        inputs_as_nchw: Names = (),
        inline: bool = False,
        simplify: bool = False,
        target: Target | None = None,
        legacy_ops: bool = False,
        half_weights: bool = False,
        except_weights: str | None = None,
        feeds: Mapping[str, object] | None = None,
        clear_devices: bool = False,
        rename: Mapping[str, str] | None = None,
    ) -> Model:
        """Returns a changed model of the same kind.

        The edits apply in the order of the arguments, inside functions too. Renaming comes last, so every name is one
        that this model has. A node of a function is `NAME@FUNCTION`, or just `NAME` if nothing else has that name.

        Args:
            set_weights: Arrays by the name of a variable or a constant, or a `.npz` or `.safetensors` file of them.
                Floats of another width are rounded.
            set: New values of constants, placeholders and variables. An array must have the right dtype; Python's
                numbers and lists take it.
            set_attrs: For each node, new values of attributes by key.
            replace: The users of each key's tensor get the value's tensor.
            bypass: Ops whose nodes go. Their users get the first input.
            inputs: Tensors that become placeholders, as `NAME[:PORT][=TYPE]`, or a dictionary of types or shapes.
            outputs: Tensors to keep. What none of them needs is pruned.
            batch: The new batch size; `"?"` or -1 is any size.
            inputs_as_nchw: Inputs that are to take images with their channels first.
            inline: Inline calls, and drop the functions that nothing then uses.
            simplify: Strip what does nothing, and fold constants and batch norms.
            target: Inline, simplify, and make the rewrites that this runtime needs. What it then lacks is a fault.
            legacy_ops: Use older ops where they mean the same.
            half_weights: Store float32 weights as float16, each behind a Cast. `edit_report` has the error.
            except_weights: With `half_weights`, leave those in whose name this regular expression finds a match.
            feeds: With `half_weights`, the inputs on which the error is measured. The default is random ones.
            clear_devices: Clear every node's device.
            rename: New names of nodes, of keys of signatures with their tensors, and of signatures.
        """
        if (except_weights or feeds) and not half_weights:
            raise ArgumentError("except_weights and feeds need half_weights=True")
        rename = rename or {}
        weights = load_weights(set_weights) if isinstance(set_weights, str | os.PathLike) else set_weights
        attrs = [(node, *entry) for node, entries in (set_attrs or {}).items() for entry in entries.items()]
        native, text = self._native.edit(
            {
                "set_weights": _values(weights),
                "set": _values(set),
                "set_attrs": [(node, key, attr_text(value)) for node, key, value in attrs],
                "bypass": names(bypass),
                "inputs_as_nchw": names(inputs_as_nchw),
                "target": names(target or ()),
                "except": except_weights,
                "feeds": _values(feeds),
                "replace": list((replace or {}).items()),
                "inputs": typed_names(inputs),
                "outputs": names(outputs),
                "batch": [] if batch is None else [str(batch)],
                "inline": inline,
                "simplify": simplify,
                "legacy_ops": legacy_ops,
                "half_weights": half_weights,
                "clear_devices": clear_devices,
                "rename": list(rename.items()),
            }
        )
        edited, report = Model(native), cast(results.EditReport, json.loads(text))
        edited.edit_report = report
        if report["inputs"] or report["outputs"]:
            edited._ends = (report["inputs"], report["outputs"])
        elif not replace:
            edited._ends = (_renamed(self._ends[0], rename), _renamed(self._ends[1], rename))
        return edited

    def editing(self, function: str | None = None) -> Graph:
        """Opens the main graph, or the function of this name, for a `with` block in which to walk and change it.

        This model stays as it is. After the block, the graph's `model` is the new one.
        """
        return Graph(_native.Editor(self._native, function), function, Model)

    def strip_default_attrs(self) -> Model:
        """Leaves out attributes that have their default value, for older runtimes."""
        stripped = Model(self._native.strip_default_attrs())
        stripped._ends = self._ends
        return stripped

    def to_graph_def(self) -> Model:
        """Leaves the container behind: signatures, checkpoint and assets."""
        return Model(self._native.to_graph_def())

    def to_saved_model(self, *, inputs: Names = (), outputs: Names = ()) -> Model:
        """Makes a SavedModel for serving, whose signature has these tensors.

        The default is those that the model was frozen or cut to, or else its own signature, or else a guess.
        """
        ends = {"inputs": names(inputs) or self._ends[0], "outputs": names(outputs) or self._ends[1]}
        return Model(self._native.to_saved_model(ends))

    def to_tfjs(self, *, inputs: Names = (), outputs: Names = ()) -> Model:
        """Makes a TensorFlow.js graph model of a frozen one. The arguments are those of `to_saved_model`."""
        ends = {"inputs": names(inputs) or self._ends[0], "outputs": names(outputs) or self._ends[1]}
        return Model(self._native.to_tfjs(ends))

    def with_graph_of(self, other: Model) -> Model:
        """Puts the graph of `other` in the place of this model's, among its signatures, variables and assets."""
        return Model(self._native.with_graph_of(other._native))

    def to_mlir(
        self,
        *,
        inputs: Inputs = (),
        outputs: Names = (),
        signature: str | None = None,
        functional: bool = False,
        infer_shapes: bool = False,
        simplify: bool = False,
        freeze: bool = False,
        stablehlo: bool = False,
        tfg: bool = False,
        keep_variables: Names = (),
        asset_folder: Path | None = None,
        saved_model: Literal["signatures", "signatures-lite", "object-graph"] | None = None,
        exported_names: Names = (),
        force: bool = False,
    ) -> str:
        """Translates the model to MLIR, as `graphdef import` does. Without arguments, `from_mlir` gives the same graph.

        Args:
            inputs: Tensors that become arguments of `@main`, as `NAME[:PORT][=TYPE]`, or a dictionary of types or shapes.
            outputs: Tensors that become results of `@main`. What none of them needs is pruned.
            signature: Take the inputs and outputs from this signature.
            functional: Print plain functions without `tf_executor` ops.
            infer_shapes: Infer the shapes in result types.
            simplify: Do what `simplify` does first.
            freeze: Do what `freeze` does first, with `keep_variables` and `asset_folder`.
            stablehlo: Freeze the model and lower it to StableHLO. It takes `inputs`, `outputs` and `signature`.
            tfg: Give the whole graph in the `tfg` dialect.
            saved_model: Translate the whole SavedModel to the `tf_saved_model` dialect, in this mode.
            exported_names: With `saved_model`, only these signatures or objects.
            force: Give MLIR that has faults too.
        """
        graph = {
            "inputs": typed_names(inputs),
            "outputs": names(outputs),
            "signature": signature,
            "functional": functional,
            "infer_shapes": infer_shapes,
            "simplify": simplify,
            "freeze": freeze,
            "stablehlo": stablehlo,
            "tfg": tfg,
        }
        freezing = {"keep_variables": names(keep_variables), "asset_folder": asset_folder}
        whole = {"saved_model": saved_model, "exported_names": names(exported_names)}
        for name, value in graph.items():
            _at_most_one(saved_model=saved_model, **{name: value})
        for name in ("functional", "infer_shapes", "freeze"):
            _at_most_one(stablehlo=stablehlo, **{name: graph[name]})
        if any(freezing.values()) and not freeze:
            raise ArgumentError("keep_variables and asset_folder need freeze=True")
        if whole["exported_names"] and not saved_model:
            raise ArgumentError("exported_names needs saved_model")
        return self._forced_if(force)._native.to_mlir({**graph, **freezing, **whole}).decode()

    def to_bytes(self, format: Encoding = "binary", *, keep_container: bool = False, force: bool = False) -> bytes:
        """Returns the GraphDef, or with `keep_container` the whole MetaGraphDef or SavedModel message."""
        return self._forced_if(force)._native.to_bytes({"format": format, "keep_container": keep_container})

    def save(
        self,
        path: Path,
        *,
        format: Encoding | Literal["saved-model", "tfjs", "graph-def"] | None = None,
        force: bool = False,
    ) -> None:
        """Writes the model as the kind that it is, whole or not at all. A SavedModel or a TF.js model is a folder.

        It raises `RefusedError` if the result would be wrong or would not load, or if it would take the place of a
        model that holds more.

        Args:
            format: The encoding, or another kind of model. The default is what the extension says, or else binary.
            force: Write it all the same.
        """
        model = self._forced_if(force)
        if format == "saved-model":
            model.to_saved_model().save(path)
        elif format == "tfjs":
            if os.path.basename(path) != "model.json" and (
                os.path.isfile(path) or os.fspath(path).endswith((".pb", ".pbtxt", ".json"))
            ):
                raise ArgumentError("a TF.js model is a folder")
            model.to_tfjs().save(path)
        elif format == "graph-def":
            model.to_graph_def().save(path)
        else:
            model._native.save(path, {"format": format})


def _values(values: Mapping[str, object] | None) -> list[tuple[str, object]]:
    return [(name, to_value(value)) for name, value in (values or {}).items()]


def _freezing(
    signature: str | None, inputs: Inputs, outputs: Names, kept: Names, asset_folder: Path | None, saved_model: bool
) -> dict[str, object]:
    ends = {"signature": signature, "inputs": typed_names(inputs), "outputs": names(outputs)}
    return {**ends, "keep_variables": names(kept), "asset_folder": asset_folder, "saved_model": saved_model}


def _names_of_ends(graph: results.FrozenGraph) -> tuple[list[str], list[str]]:
    return [end["name"] for end in graph["inputs"]], [end["name"] for end in graph["outputs"]]


def _running(
    feeds: Mapping[str, object] | None, signature: str | None, inputs: Inputs, outputs: Names, max_steps: int | None
) -> dict[str, object]:
    ends = {"signature": signature, "inputs": typed_names(inputs), "outputs": names(outputs)}
    return {**ends, "feeds": _values(feeds), "max_steps": max_steps}


def _at_most_one(**arguments: object) -> None:
    given = [name for name, value in arguments.items() if value]
    if len(given) > 1:
        raise ArgumentError(f"{given[0]} and {given[1]} cannot be used together")


def _renamed(tensors: list[str], rename: Mapping[str, str]) -> list[str]:
    parts = (tensor.partition(":") for tensor in tensors)
    return [rename.get(node, node) + colon + port for node, colon, port in parts]


def load(
    source: Source,
    *,
    tags: Names | None = None,
    checkpoint: Path | None = None,
    op_defs: Source | Iterable[Source] = (),
    entry: str | None = None,
    mmap: bool = False,
    needs_graph: bool = True,
) -> Model:
    """Opens a model: a GraphDef, MetaGraphDef, SavedModel, TensorFlow.js model, event file, archive or MLIR.

    Args:
        source: A file or folder, a file's content, or anything with `SerializeToString`.
        tags: Pick the MetaGraph with these tags. The default is `serve`, or else the untagged one, or else the first.
        checkpoint: Take the values of variables from this checkpoint, by its prefix, folder or any of its files.
        op_defs: One or more `OpList`s that define custom ops.
        entry: In MLIR, the function that is the main graph. The default is `main`.
        mmap: Map the files instead of reading them, which is faster for a large model. They must then not be
            written over in place while the model or one of its arrays lives. `Model.save` never does that.
        needs_graph: If false, a checkpoint without a graph opens too, for `check`, `diff` and `weights`.
    """
    options = {**reading(tags, op_defs, entry), "checkpoint": checkpoint, "mmap": mmap, "needs_graph": needs_graph}
    return Model(_native.Model.load(content_or_path(source), options))


@overload
def diff(a: Model | Source, b: Model | Source, *, graphs_only: bool = False) -> results.Diff: ...
@overload
def diff(
    a: Model | Source,
    b: Model | Source,
    *,
    run: Literal[True],
    feeds: Mapping[str, object] | None = None,
    signature: str | None = None,
    inputs: Inputs = (),
    outputs: Names = (),
    tolerance: float | None = None,
    max_steps: int | None = None,
) -> results.RunComparison: ...
def diff(
    a: Model | Source,
    b: Model | Source,
    *,
    graphs_only: bool = False,
    run: bool = False,
    feeds: Mapping[str, object] | None = None,
    signature: str | None = None,
    inputs: Inputs = (),
    outputs: Names = (),
    tolerance: float | None = None,
    max_steps: int | None = None,
) -> results.Diff | results.RunComparison:
    """Says how two models differ in meaning: graphs, weights, signatures and assets. `["same"]` is the verdict.

    It raises an error if it finds no difference and could not compare everything.

    Args:
        graphs_only: Compare only the graphs, and no signatures, checkpoints or assets.
        run: Run both on the same inputs, and compare their outputs. It takes the arguments of `Model.run`.
        tolerance: The share of an output's largest value by which its floats may differ. Each dtype has a default.
    """
    _at_most_one(graphs_only=graphs_only, run=run)
    first, second = (model if isinstance(model, Model) else load(model, needs_graph=False) for model in (a, b))
    options = {**_running(feeds, signature, inputs, outputs, max_steps), "tolerance": tolerance}
    if run:
        options["outputs"] = names(outputs or first._own_outputs())
        return cast(results.RunComparison, json.loads(first._native.compare_runs(second._native, options)))
    if given := [name for name, value in options.items() if value not in (None, [])]:
        raise ArgumentError(f"{given[0]} needs run=True")
    return cast(results.Diff, json.loads(first._native.diff(second._native, graphs_only)))


def join(
    a: Model | Source, b: Model | Source, connect: Mapping[str, str] | Iterable[tuple[str, str]], *, prefix: str = ""
) -> Model:
    """Makes one graph of two models, with their functions and tables. Its `join_report` names the ends.

    A model with a signature or a checkpoint is frozen first.

    Args:
        connect: Each tensor of `a` with the input of `b` that it feeds. Either may be a key of the signature.
        prefix: Goes before the names of the nodes of `b`. A name that is taken even so gets a suffix.
    """
    first, second = (model if isinstance(model, Model) else load(model) for model in (a, b))
    pairs = list(connect.items() if isinstance(connect, Mapping) else connect)
    native, text = first._native.join(second._native, {"connect": pairs, "prefix": prefix})
    joined, report = Model(native), cast(results.JoinReport, json.loads(text))
    joined.join_report, joined._ends = report, (report["inputs"], report["outputs"])
    return joined


def convert(
    source: Source,
    format: Encoding = "binary",
    *,
    tags: Names | None = None,
    keep_container: bool = False,
    force: bool = False,
) -> bytes:
    """Returns a model's GraphDef in another encoding, without decoding the graph: even a broken one stays as it is.

    With `keep_container` it is the whole MetaGraphDef or SavedModel message.
    """
    _at_most_one(tags=tags, keep_container=keep_container)
    options = {**reading(tags, ()), "format": format, "keep_container": keep_container, "force": force}
    return _native.convert(content_or_path(source), options)
