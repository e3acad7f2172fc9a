//! Freezing a model.

use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;
use serde::Serialize;

use super::ends::Ends;
use crate::base::error::{Error, Result, Warning, bail, nearest, quoted, quoted_list};
use crate::base::parallel;
use crate::graph::{Editor, Graph, Node, order, split_port};
use crate::inspect::TensorType;
use crate::model::Model;
use crate::model::import::ImportOptions;
use crate::model::module::Module;
use crate::model::variables::Variables;
use crate::rewrite::cut::{self, Input};
use crate::rewrite::freeze::{self, Outcome, Plan, Weights};
use crate::rewrite::simplify::simplify;
use crate::shapes;
use crate::tensor::Tensor;

/// What to freeze. The default is the signature `serving_default`, or the only one, or else the likeliest output.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FreezeOptions {
    /// Takes the inputs and outputs from this signature, and names them by its keys.
    pub signature: Option<String>,
    /// Tensors that become Placeholders. One that is a key of the signature gives that input a type.
    pub inputs: Vec<Input>,
    /// Tensors to compute. Those that are keys of the signature pick among its outputs.
    pub outputs: Vec<String>,
    /// Variables that stay variables, by the name of the node or of the storage, or by checkpoint key.
    pub keep_variables: Vec<String>,
    /// The folder in which the frozen graph looks for asset files. The default is where they are now.
    pub asset_folder: Option<PathBuf>,
    /// Simplifies the result, as [`EditOptions::simplify`](crate::EditOptions::simplify) does.
    pub simplify: bool,
}

/// A model whose weights are in its graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frozen {
    /// A bare graph. Its weights are slices of the checkpoint's files, and its warnings those of freezing.
    pub model: Model,
    /// How to use it.
    pub report: FreezeReport,
}

/// What the user of a frozen graph has to know.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FreezeReport {
    /// The signature that was frozen.
    pub signature: Option<String>,
    /// The tensors to feed.
    pub inputs: Vec<FrozenTensor>,
    /// The tensors to fetch.
    pub outputs: Vec<FrozenTensor>,
    /// Nodes without outputs that were asked for.
    pub targets: Vec<String>,
    /// The node to run once before the first use. It fills the tables, and the variables that were kept.
    pub initializer: Option<String>,
    /// The files that the graph reads, by the paths that it has for them.
    pub assets: Vec<String>,
    /// How many variables became constants.
    pub frozen_variables: usize,
    /// The size of their values.
    pub frozen_bytes: u64,
    /// The variables that remain.
    pub kept_variables: Vec<String>,
    /// The nodes of the main graph.
    pub node_count: usize,
}

/// An input or an output of a frozen graph.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrozenTensor {
    /// `node` for a node's first output, else `node:port`.
    pub name: String,
    /// Its key in the signature. The name is that, unless it is no valid name or is taken.
    pub key: Option<String>,
    /// For an input whose tensor has several keys: the input that it stands for. Feed one of the two.
    pub same_as: Option<String>,
    /// Its dtype and shape.
    #[serde(flatten)]
    pub tensor_type: TensorType,
}

impl Model {
    /// Makes one graph without variables, saver or calls that computes what the model does.
    ///
    /// The values come from [`Self::checkpoint`]. Fails if a variable is written while the model serves.
    ///
    /// ```
    /// use graphdef::{Encoding, FreezeOptions, Model, ReadOptions};
    ///
    /// let model = Model::open("testdata/freeze/dense", &ReadOptions::default())?;
    /// let frozen = model.freeze(&FreezeOptions::default())?;
    /// assert_eq!(frozen.report.outputs[0].name, "scores");
    /// frozen.model.write(Encoding::Binary, &mut std::io::sink())?;
    /// # Ok::<(), graphdef::Error>(())
    /// ```
    pub fn freeze(self, options: &FreezeOptions) -> Result<Frozen> {
        self.into_frozen(options).map_err(Error::refused)
    }

    fn into_frozen(self, options: &FreezeOptions) -> Result<Frozen> {
        let mut ends = Ends::choose(&self, options)?;
        let mut weights = SavedWeights(self.variables());
        let plan = self.plan(&ends, options, &weights)?;
        let mut graph = self.graph;
        let mut outcome = freeze::freeze(&mut graph, &plan, &mut weights)?;
        if options.simplify {
            simplify(&mut graph, &[])?;
        }

        let mut warnings = std::mem::take(&mut ends.warnings);
        warnings.append(&mut outcome.warnings);
        if ends.signature.is_some() && !outcome.other_inputs.is_empty() {
            let names = quoted_list(&outcome.other_inputs);
            warnings.push(Warning::new(format!("the outputs need placeholders that the signature lacks: {names}")));
        }
        let is_missing = |path: &&String| options.asset_folder.is_none() && !Path::new(path).exists();
        for path in outcome.assets.iter().filter(is_missing) {
            warnings.push(
                Warning::new(format!("the graph reads {}, which is not there", quoted(path)))
                    .with_option("asset_folder"),
            );
        }
        let names = ends.node_names().split_off(ends.inputs.len() + ends.outputs.len());
        let aliases = std::mem::take(&mut ends.aliases).into_iter().zip(names);
        let aliases = Vec::from_iter(
            aliases.filter_map(|(end, name)| Some((name?, end.key, outcome.inputs[end.tensor].clone()?))),
        );
        let mut report = report(&graph, ends, outcome);
        cut::drop_boundary(&mut graph);
        if !aliases.is_empty() {
            graph.edit_main(|editor, _| {
                aliases.iter().try_for_each(|(name, _, first)| add_alias(editor, name, first))
            })?;
        }
        for (name, key, first) in aliases {
            let input = report.inputs.iter().find(|input| input.name == first).cloned();
            report.inputs.extend(input.map(|input| FrozenTensor { name, key, same_as: Some(first), ..input }));
        }
        report.node_count = graph.main.nodes.len();
        graph.bodies_mut().for_each(order::sort);
        graph.has_library = false;
        Ok(Frozen { model: Self::bare(graph, warnings), report })
    }

    fn plan(&self, ends: &Ends, options: &FreezeOptions, weights: &SavedWeights) -> Result<Plan> {
        let mut names = ends.node_names().into_iter();
        let inputs = ends.inputs.iter().map(|end| (names.next().flatten(), end.tensor.clone())).collect();
        let outputs = ends.outputs.iter().map(|end| (names.next().flatten(), end.tensor.clone())).collect();
        let folder = match &options.asset_folder {
            Some(folder) => folder.clone(),
            None => {
                let folder = self.path().unwrap_or_default().with_file_name("assets");
                folder.canonicalize().unwrap_or(folder)
            }
        };
        let assets = self.meta.assets().into_iter().filter_map(|asset| {
            let tensor = asset.tensor_info.as_ref()?.tensor_names().first()?.to_string();
            Some((tensor, path_inside(&folder, &asset.filename).to_string_lossy().into_owned()))
        });
        Ok(Plan {
            inputs,
            outputs,
            drops_unused_inputs: !options.outputs.is_empty() || ends.inputs.iter().any(|end| end.key.is_none()),
            init_ops: self.meta.init_ops().into_iter().map(str::to_owned).collect(),
            restore_op: self.meta.saver.as_ref().map(|saver| saver.restore_op_name.clone()),
            assets: assets.collect(),
            kept_variables: weights.storages_named(&options.keep_variables, &self.graph)?,
        })
    }
}

/// Puts a Placeholder before the input `first`, which takes its value unless it is fed itself.
fn add_alias(editor: &mut Editor, name: &str, first: &str) -> Result<()> {
    let Some(mut id) = editor.find(first) else { bail!("input {} is gone", quoted(first)) };
    while let Some(earlier) = editor[id].inputs.first() {
        id = earlier.node;
    }
    let alias = editor.add(editor[id].clone());
    editor.take_name(alias, name);
    let attrs = Vec::from_iter(editor[id].attrs.iter().cloned());
    editor.replace(id, Node::builtin("", "PlaceholderWithDefault", attrs, vec![alias.output(0)]));
    Ok(())
}

/// A file name that would lead out of the folder counts by its last part.
fn path_inside(folder: &Path, name: &str) -> PathBuf {
    let name = Path::new(name);
    let stays_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
    folder.join(if stays_inside { name.as_os_str() } else { name.file_name().unwrap_or_default() })
}

fn report(graph: &Graph, ends: Ends, outcome: Outcome) -> FreezeReport {
    let (body, shapes) = (&graph.main, shapes::infer(graph));
    let names = body.by_name();
    let describe = |(name, key): (String, Option<String>)| {
        let (node, port) = split_port(&name);
        let tensor = names[node].output(port);
        let tensor_type = TensorType::new(body.dtype(tensor), shapes.of(0, tensor).dims.as_deref());
        FrozenTensor { name, key, same_as: None, tensor_type }
    };
    let planned = outcome.inputs.into_iter().zip(ends.inputs).filter_map(|(name, end)| Some((name?, end.key)));
    let inputs = planned.chain(outcome.other_inputs.into_iter().map(|name| (name, None)));
    let outputs = outcome.outputs.into_iter().zip(ends.outputs).filter_map(|(name, end)| Some((name?, end.key)));
    let targets = body.control_results.iter().map(|&(_, id)| body[id].name.clone());
    FreezeReport {
        signature: ends.signature,
        inputs: inputs.map(describe).collect(),
        outputs: outputs.map(describe).collect(),
        targets: targets.filter(|name| Some(name) != outcome.initializer.as_ref()).collect(),
        initializer: outcome.initializer,
        assets: outcome.assets,
        frozen_variables: outcome.frozen_count,
        frozen_bytes: outcome.frozen_bytes,
        kept_variables: body.nodes.iter().filter(|node| node.is_variable()).map(|node| node.name.clone()).collect(),
        node_count: body.nodes.len(),
    }
}

impl Frozen {
    /// Translates the frozen graph to MLIR whose `@main` has its inputs and outputs, in place of those in `options`.
    pub fn import(self, options: &ImportOptions) -> Result<Module> {
        let FreezeReport { inputs, outputs, targets, initializer, .. } = self.report;
        let effects = initializer.into_iter().chain(targets).map(|name| format!("^{name}"));
        self.model.import(&ImportOptions {
            inputs: inputs
                .iter()
                .filter(|input| input.same_as.is_none())
                .map(|input| Input::named(&input.name))
                .collect(),
            outputs: outputs.into_iter().map(|output| output.name).chain(effects).collect(),
            signature: None,
            ..options.clone()
        })
    }
}

/// A checkpoint that cannot be opened is an error only once a value is needed.
struct SavedWeights(Result<Variables>);

impl SavedWeights {
    fn opened(&mut self) -> Result<&Variables> {
        match &mut self.0 {
            Ok(variables) => Ok(variables),
            Err(error) => {
                let again = Error::new(error.message());
                Err(std::mem::replace(error, again))
            }
        }
    }

    /// The storage of each variable that the user means by one of `names`. A key may have several parts.
    fn storages_named(&self, names: &[String], graph: &Graph) -> Result<Vec<String>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let nodes = || graph.bodies().flat_map(|(_, body)| &body.nodes).filter(|node| node.is_variable());
        let by_node =
            nodes().flat_map(|node| [&node.name, node.storage_name()].map(|name| (name, node.storage_name())));
        let saved = self.0.iter().flat_map(|variables| &variables.all);
        let by_key = saved.filter_map(|variable| Some((&*variable.source.as_ref()?.key, &*variable.shared_name)));
        let mut meanings: HashMap<&str, Vec<&str>> = HashMap::default();
        by_node.chain(by_key).for_each(|(name, storage)| meanings.entry(name).or_default().push(storage));

        let mut storages = Vec::new();
        for name in names {
            let meant = meanings.get(&**name).or_else(|| meanings.get(name.strip_suffix(":0")?)).ok_or_else(|| {
                Error::new(format!("no variable is named {}", quoted(name)))
                    .not_found(nearest(name, nodes().map(|node| &*node.name)))
            })?;
            storages.extend(meant.iter().map(|&storage| storage.to_owned()));
        }
        Ok(storages)
    }
}

impl Weights for SavedWeights {
    fn variables(&mut self, names: &[&str]) -> Result<Vec<Tensor>> {
        let variables = self.opened()?;
        let read = |name: &str| match variables.stored_as(name) {
            Some(variable) => variables.value(variable),
            None => Err(Error::new(format!("the checkpoint has no value for the variable {}", quoted(name)))),
        };
        // Reading a value is computing its checksum.
        parallel::try_map(names.to_vec(), read)
    }

    fn lacks(&self, name: &str) -> bool {
        self.0.as_ref().is_ok_and(|variables| {
            let source = variables.stored_as(name).and_then(|variable| variable.source.as_ref());
            source.is_none_or(|source| variables.checkpoint.entry(&source.key).is_none())
        })
    }

    fn entry(&mut self, key: &str) -> Result<Tensor> {
        self.opened()?.checkpoint.read(key)
    }
}
