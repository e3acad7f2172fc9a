//! Makes a SavedModel of a `tf_saved_model` module.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::signatures::{METHOD_ATTR, PREDICT, SPARSE_PARTS};
use super::splice::MainGraph;
use crate::base::error::{Error, Result, Warning, bail, quoted, quoted_list};
use crate::checkpoint::{Checkpoint, Location, SAVED_MODEL_PREFIX};
use crate::dialect::tf_saved_model::{FILE_PREFIX, SEMANTICS};
use crate::files::{Disk, Folder};
use crate::graph::{Function, Graph, Node, NodeId, Output, UniqueNames};
use crate::model::Model;
use crate::model::assemble::{self, Parts};
use crate::model::module::{ExportOptions, Module};
use crate::model::signatures::tensor_info;
use crate::ops::Attr;
use crate::proto::saver_def::CheckpointFormatVersion;
use crate::proto::tensor_info::{CooSparse, Encoding};
use crate::proto::{DataType, SaverDef, SignatureDef, TensorInfo};
use crate::shapes::{self, Shapes};
use crate::tensor::Tensor;
use crate::translate::saved_model::{Bound, Exported, Interface, Leaf, Role, Step};

impl Module {
    /// Whether the module is of the `tf_saved_model` dialect.
    pub fn is_saved_model(&self) -> bool {
        self.ir.attr(self.ir.root, SEMANTICS).is_some()
    }

    /// Makes a SavedModel of a `tf_saved_model` module, which [`Model::save`] writes as a folder.
    ///
    /// It has a signature for each exported name, a variable for each global tensor, and the assets, which are
    /// read from [`ExportOptions::files_from`]. The initializers run when it is loaded.
    pub fn export_saved_model(mut self, options: &ExportOptions) -> Result<Model> {
        if !self.is_saved_model() {
            bail!("the module has no attribute '{SEMANTICS}'");
        }
        let (interface, entry) = Interface::detach(&mut self.ir).map_err(|error| self.locate(error))?;
        let Model { graph, warnings, .. } = self.export(&ExportOptions { entry: Some(entry), ..options.clone() })?;
        let files = options.files_from.as_ref().map(|path| Folder::new(Arc::new(Disk), path));
        let mut model = assemble(graph, &interface, files.as_ref())?;
        model.warnings.splice(..0, warnings);
        let unset = interface.globals.iter().filter(|global| global.value.is_none()).map(|global| &global.symbol);
        let unset = Some(quoted_list(unset)).filter(|names| !names.is_empty());
        model
            .warnings
            .extend(unset.map(|names| Warning::new(format!("these global tensors have no value to save: {names}"))));
        Ok(model)
    }
}

fn assemble(mut graph: Graph, interface: &Interface, files: Option<&Folder>) -> Result<Model> {
    let mut builder = Builder::new(&graph, interface);
    let (restorers, others): (Vec<_>, Vec<_>) =
        interface.functions.iter().partition(|exported| builder.restores_checkpoint(exported));
    let (mut initializers, served): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|exported| exported.role != Role::Serve);
    initializers.sort_by_key(|exported| exported.role);
    let endpoints = served.into_iter().map(|exported| builder.add_endpoint(exported)).collect::<Result<Vec<_>>>()?;
    let restore = restorers.first().map(|exported| builder.add_restore(exported)).transpose()?;
    let init_op = builder.add_init_op(&initializers)?;
    let (variables, assets) = (builder.values(), builder.read_assets(files)?);
    graph.main = builder.main.body;
    let exported = HashSet::from_iter(interface.functions.iter().map(|exported| &*exported.function));
    graph.functions.retain(|function| !exported.contains(function.name()));
    graph.drop_unused_functions([]);
    let shapes = shapes::infer(&graph);
    let mut signatures = BTreeMap::new();
    for endpoint in endpoints {
        let signature = endpoint.signature(&graph, &shapes);
        signatures.extend(endpoint.exported.names.iter().map(|name| (name.clone(), signature.clone())));
    }
    let mut model = Model::from_parts(Parts { graph, signatures, variables, assets, init_op })?;
    if let Some(restore) = restore {
        restore.install(&mut model, source_checkpoint(files)?)?;
    }
    Ok(model)
}

fn lacks(what: &str) -> Error {
    Error::new(format!("the module needs {what}")).with_option("files_from")
}

fn source_checkpoint(files: Option<&Folder>) -> Result<Checkpoint> {
    let location = files.and_then(Location::of_saved_model);
    Checkpoint::at(
        location.ok_or_else(|| lacks(&format!("the checkpoint '{SAVED_MODEL_PREFIX}', which is not there")))?,
    )
}

struct Builder<'a> {
    interface: &'a Interface,
    functions: HashMap<&'a str, &'a Function>,
    main: MainGraph,
    /// The handle of each global tensor.
    variables: Vec<Output>,
    /// For each asset the tensor that a loader feeds. `None` for the checkpoint.
    paths: Vec<Option<Output>>,
    /// By asset. A loader feeds paths only once, so a variable keeps those that a signature needs.
    kept_paths: BTreeMap<usize, Output>,
}

impl<'a> Builder<'a> {
    fn new(graph: &'a Graph, interface: &'a Interface) -> Self {
        let mut main = MainGraph::new(graph);
        let variables = interface.globals.iter().map(|global| {
            let name = global.names.iter().flatten().next().unwrap_or(&global.symbol);
            main.add_variable(name, global.dtype, global.dims.as_deref())
        });
        let variables = variables.collect();
        let paths = interface.assets.iter().map(|asset| {
            (asset.path != SAVED_MODEL_PREFIX)
                .then(|| main.add_placeholder("asset_path", DataType::DtString, Some(&[])))
        });
        let (paths, functions) =
            (paths.collect(), graph.functions.iter().map(|function| (function.name(), function)).collect());
        Self { interface, functions, main, variables, paths, kept_paths: BTreeMap::new() }
    }

    fn restores_checkpoint(&self, exported: &Exported) -> bool {
        let is_checkpoint = |bound: &Bound| matches!(*bound, Bound::Asset(index) if self.paths[index].is_none());
        exported.role == Role::Restore && (!exported.inputs.is_empty() || exported.bound.iter().any(is_checkpoint))
    }

    /// The tensors for the function's bound arguments. `checkpoint` is its path, where that is known.
    fn bound_tensors(&mut self, exported: &Exported, checkpoint: Option<Output>) -> Result<Vec<Output>> {
        let mut tensor = |&bound: &Bound| match bound {
            Bound::Global(index) => Ok(self.variables[index]),
            Bound::Asset(index) if exported.role == Role::Serve && self.paths[index].is_some() => {
                let new = || self.main.add_variable("kept_asset_path", DataType::DtString, Some(&[]));
                let handle = *self.kept_paths.entry(index).or_insert_with(new);
                let attrs = [Attr::of_dtype("dtype", DataType::DtString)];
                Ok(self
                    .main
                    .add(Node::builtin("kept_asset_path/read", "ReadVariableOp", attrs, vec![handle]))
                    .output(0))
            }
            Bound::Asset(index) => self.paths[index].or(checkpoint).ok_or_else(|| {
                let name = quoted(&exported.function);
                Error::new(format!("{name} takes the checkpoint's path, which a loader gives only to a restore_op"))
            }),
        };
        exported.bound.iter().map(&mut tensor).collect()
    }

    fn add_endpoint<'e>(&mut self, exported: &'e Exported) -> Result<Endpoint<'e>> {
        let (function, scope) = (self.functions[&*exported.function], &exported.names[0]);
        let placeholder = |(leaf, arg): (&Leaf, &crate::proto::ArgDef)| {
            self.main.add_placeholder(
                &format!("{scope}_{}", key_of(&leaf.path, "input")),
                arg.r#type().base(),
                leaf.dims.as_deref(),
            )
        };
        let inputs = Vec::from_iter(exported.inputs.iter().zip(&function.signature.input_arg).map(placeholder));
        let arguments = [inputs.clone(), self.bound_tensors(exported, None)?].concat();
        let spliced = self.main.splice(function, scope, &arguments, None);
        let needs_no_op = !spliced.effects.is_empty() || spliced.results.is_empty();
        let done = needs_no_op.then(|| self.main.add_no_op(&format!("{scope}/done"), spliced.effects));
        let identity = |(leaf, result): (&Leaf, Output)| {
            self.main.add_identity(&format!("{scope}/{}", key_of(&leaf.path, "output")), result, Vec::from_iter(done))
        };
        let outputs = exported.outputs.iter().zip(spliced.results).map(identity).collect();
        let method = function.attrs.get(METHOD_ATTR).and_then(Attr::text).unwrap_or(PREDICT).to_owned();
        Ok(Endpoint { exported, inputs, outputs, done, method })
    }

    /// Returns the node that finishes it.
    fn add_initializer(
        &mut self,
        exported: &Exported,
        checkpoint: Option<Output>,
        after: Option<NodeId>,
    ) -> Result<NodeId> {
        let is_prefix = |leaf: &Leaf| leaf.path == [Step::Key(FILE_PREFIX.to_owned())];
        let inputs =
            exported.inputs.iter().map(|leaf| checkpoint.filter(|_| is_prefix(leaf))).collect::<Option<Vec<_>>>();
        let Some(inputs) = inputs else {
            bail!("initializer {} takes an input, which no loader gives it", quoted(&exported.function))
        };
        let arguments = [inputs, self.bound_tensors(exported, checkpoint)?].concat();
        let scope = if exported.role == Role::Restore { "restore" } else { "init" };
        let spliced = self.main.splice(self.functions[&*exported.function], scope, &arguments, after);
        Ok(self.main.add_no_op(&format!("{scope}/done"), spliced.effects.into_iter().chain(after).collect()))
    }

    fn add_restore(&mut self, exported: &Exported) -> Result<Restore> {
        let path = self.main.add_placeholder("restore/path", DataType::DtString, Some(&[]));
        let start = self.main.add_no_op("restore/start", Vec::new());
        let done = self.add_initializer(exported, Some(path), Some(start))?;
        let refusal = Tensor::from_strings([], ["this model's saver can only restore"])?;
        let inputs = [Tensor::scalar(false), refusal]
            .map(|value| self.main.add(Node::constant("no_save/Const", &value)).output(0));
        let assertion = self.main.add(Node::builtin(
            "no_save/Assert",
            "Assert",
            [Attr::of_dtypes("T", [DataType::DtString])],
            inputs.into(),
        ));
        Ok(Restore {
            path: path.node,
            start,
            done,
            save: self.main.add_identity("no_save", path, vec![assertion]).node,
        })
    }

    /// The name of the node that runs these, one after the other, if there is anything to run.
    fn add_init_op(&mut self, initializers: &[&Exported]) -> Result<Option<String>> {
        let mut assignments = Vec::new();
        for (&index, &handle) in &self.kept_paths {
            let (attrs, inputs) =
                ([Attr::of_dtype("dtype", DataType::DtString)], [handle].into_iter().chain(self.paths[index]));
            assignments.push(self.main.add(Node::builtin(
                "kept_asset_path/assign",
                "AssignVariableOp",
                attrs,
                inputs.collect(),
            )));
        }
        let mut last = (!assignments.is_empty()).then(|| self.main.add_no_op("kept_asset_path/done", assignments));
        for exported in initializers {
            last = Some(self.add_initializer(exported, None, last)?);
        }
        Ok(last.map(|id| self.main.body[id].name.clone()))
    }

    /// By the name of the variable's node.
    fn values(&self) -> BTreeMap<String, Tensor> {
        let globals = self.interface.globals.iter().zip(&self.variables);
        globals
            .filter_map(|(global, handle)| Some((self.main.body[handle.node].name.clone(), global.value.clone()?)))
            .collect()
    }

    fn read_assets(&self, files: Option<&Folder>) -> Result<Vec<assemble::Asset>> {
        let mut assets = Vec::new();
        for (asset, path) in self.interface.assets.iter().zip(&self.paths) {
            let Some(path) = *path else { continue };
            let Some(folder) = files.filter(|folder| folder.has_file(&asset.path)) else {
                return Err(lacks(&format!("the asset {}, which is not there", quoted(&asset.path))));
            };
            let name = asset.path.strip_prefix("assets/").unwrap_or(&asset.path).to_owned();
            assets.push(assemble::Asset {
                tensor: self.main.tensor_name(path),
                name,
                content: folder.read(&asset.path)?,
            });
        }
        Ok(assets)
    }
}

/// The nodes of an initializer that restores the checkpoint which the module came with.
struct Restore {
    path: NodeId,
    start: NodeId,
    done: NodeId,
    /// Fails, since the module does not say how to write that checkpoint.
    save: NodeId,
}

impl Restore {
    /// Makes it the model's saver. It runs after the one that restores the global tensors, if there is one.
    fn install(self, model: &mut Model, mut checkpoint: Checkpoint) -> Result<()> {
        let body = &mut model.graph.main;
        if let Some(saver) = &model.meta.saver {
            let nodes = body.by_name();
            let (path, restored) =
                (nodes[crate::graph::split_port(&saver.filename_tensor_name).0], nodes[&*saver.restore_op_name]);
            body[path].inputs = vec![self.path.output(0)];
            body[self.start].controls.push(restored);
        }
        let globals = model.checkpoint()?.unwrap_or_default();
        for (key, _) in globals.entries() {
            let value = globals.read(key)?;
            if checkpoint
                .entry(key)
                .is_some_and(|entry| (entry.dtype(), entry.shape()) != (value.dtype(), value.shape()))
            {
                bail!("the checkpoint has another tensor under {}, the name of a global tensor", quoted(key));
            }
            checkpoint.insert(key, value);
        }
        let name = |id: NodeId| &model.graph.main[id].name;
        model.meta.saver = Some(SaverDef {
            filename_tensor_name: format!("{}:0", name(self.path)),
            save_tensor_name: format!("{}:0", name(self.save)),
            restore_op_name: name(self.done).clone(),
            version: CheckpointFormatVersion::V2.into(),
            ..SaverDef::default()
        });
        model.set_checkpoint(checkpoint);
        Ok(())
    }
}

/// The tensors through which an exported function is called.
struct Endpoint<'a> {
    exported: &'a Exported,
    inputs: Vec<Output>,
    outputs: Vec<Output>,
    /// Waits for its effects.
    done: Option<NodeId>,
    method: String,
}

impl Endpoint<'_> {
    fn signature(&self, graph: &Graph, shapes: &Shapes) -> SignatureDef {
        let info = |(leaf, tensor): (&Leaf, &Output)| {
            let name = format!("{}:{}", graph.main[tensor.node].name, tensor.port);
            tensor_info(name, graph.main.dtype(*tensor), shapes.of(0, *tensor).dims.as_deref().or(leaf.dims.as_deref()))
        };
        let side = |leaves: &[Leaf], tensors: &[Output], stem| {
            keyed(leaves, leaves.iter().zip(tensors).map(info).collect(), stem)
        };
        let mut outputs = side(&self.exported.outputs, &self.outputs, "output");
        // A signature runs only what its outputs need.
        if let Some(done) = self.done.filter(|_| outputs.is_empty()) {
            outputs.insert("done".to_owned(), tensor_info(graph.main[done].name.clone(), DataType::DtInvalid, None));
        }
        let inputs = side(&self.exported.inputs, &self.inputs, "input");
        SignatureDef { inputs, outputs, method_name: self.method.clone(), ..SignatureDef::default() }
    }
}

/// The steps of the path joined by underscores, after `stem` unless the first is a name.
fn key_of(path: &[Step], stem: &str) -> String {
    let stem = (!matches!(path.first(), Some(Step::Key(_)))).then(|| stem.to_owned());
    let steps = path.iter().map(|step| match step {
        Step::Key(key) => key.clone(),
        Step::Index(index) => index.to_string(),
    });
    Vec::from_iter(stem.into_iter().chain(steps)).join("_")
}

/// One side of a signature. The three parts of a sparse tensor become one entry.
fn keyed(leaves: &[Leaf], infos: Vec<TensorInfo>, stem: &str) -> BTreeMap<String, TensorInfo> {
    let (mut keys, mut entries, mut position) = (UniqueNames::default(), BTreeMap::new(), 0);
    while position < leaves.len() {
        let (path, info, len) = match sparse_path(&leaves[position..]) {
            Some(path) => {
                let [indices_tensor_name, values_tensor_name, dense_shape_tensor_name] =
                    [0, 1, 2].map(|part| infos[position + part].tensor_names().concat());
                let encoding =
                    Encoding::CooSparse(CooSparse { indices_tensor_name, values_tensor_name, dense_shape_tensor_name });
                (path, TensorInfo { encoding: Some(encoding), dtype: infos[position + 1].dtype, tensor_shape: None }, 3)
            }
            None => (&leaves[position].path[..], infos[position].clone(), 1),
        };
        entries.insert(keys.claim(&key_of(path, stem)), info);
        position += len;
    }
    entries
}

/// The path of the sparse tensor whose parts the first three leaves are.
fn sparse_path(leaves: &[Leaf]) -> Option<&[Step]> {
    let (_, whole) = leaves.first()?.path.split_last()?;
    let is_part = |(leaf, part): (&Leaf, &str)| leaf.path.split_last() == Some((&Step::Key(part.to_owned()), whole));
    leaves.get(..3)?.iter().zip(SPARSE_PARTS).all(is_part).then_some(whole)
}
