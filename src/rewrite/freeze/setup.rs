//! What a frozen graph runs once before its first use: all of it under one NoOp.

use foldhash::{HashMap, HashSet};

use super::handles::is_handle;
use super::{Plan, Weights};
use crate::base::error::{Error, Result, Warning, quoted, quoted_list};
use crate::graph::{Body, Editor, Graph, Node, NodeId, Output, order, split_port};
use crate::ops::{Attr, Origin};
use crate::proto::DataType;
use crate::rewrite::effects::Purity;
use crate::rewrite::tables::{self, INITIALIZER, behind_identities};

pub struct Setup {
    /// The name that the NoOp has until the end.
    pub name: String,
    init_ops: Vec<String>,
    /// Set if the checkpoint may hold the entries of a table.
    restore_op: Option<String>,
}

impl Setup {
    pub fn plan(graph: &Graph, plan: &Plan) -> Self {
        let node_name = |name: &String| split_port(name.trim_start_matches('^')).0.to_owned();
        let has_saved_table =
            graph.main.nodes.iter().any(|node| tables::is_table(node) && node.op.name.contains("Mutable"));
        let restore_op = plan.restore_op.as_ref().filter(|_| has_saved_table).map(node_name);
        Self { name: String::new(), init_ops: plan.init_ops.iter().map(node_name).collect(), restore_op }
    }

    /// The nodes that a cut has to keep.
    pub fn roots(&self) -> Vec<String> {
        self.init_ops.iter().chain(&self.restore_op).cloned().collect()
    }

    /// Adds the NoOp as the last control result. It waits for the init ops and for `more`.
    pub fn attach(&mut self, editor: &mut Editor, more: &[String]) {
        let controls = self.roots().iter().chain(more).filter_map(|name| editor.find(name)).collect();
        let id = editor.add(Node { controls, ..Node::forwarder(format!("{INITIALIZER}/pending"), Vec::new(), &[]) });
        self.name.clone_from(&editor[id].name);
        let control_results = editor.control_results.iter().cloned().chain([(self.name.clone(), id)]).collect();
        editor.set_boundary(editor.arguments.clone(), editor.results.clone(), control_results);
    }

    fn id(&self, editor: &Editor) -> NodeId {
        editor.find(&self.name).expect("a control result keeps its name")
    }

    /// Once calls are inlined, makes the NoOp wait for just the effects that the outputs can tell.
    pub fn select(&self, graph: &mut Graph, weights: &mut dyn Weights) -> Result<()> {
        let purity = Purity::of(graph);
        graph.edit_main(|editor, graph| {
            let setup = self.id(editor);
            let restore = self.restore_op.as_ref().and_then(|name| editor.find(name));
            restore.iter().for_each(|&restore| editor.remove_control(setup, restore));
            let effects = editor.control_results.iter().map(|&(_, id)| id).filter(|&id| id != setup);
            let serving = Vec::from_iter(editor.results.iter().map(|result| result.node).chain(effects));
            let mut candidates = saved_tables(editor, restore, &serving, weights)?;
            let is_setup = order::needed_by(editor, [setup]);
            candidates.extend(editor.ids().filter(|&id| is_setup[id.index()] && !purity.is_optional(&editor[id])));
            let selected = relevant(editor, graph, serving, &candidates);
            editor.clear_controls(setup);
            editor.add_controls(setup, selected);
            Ok(())
        })
    }

    /// Gives variables that stay their values from the checkpoint. Warns of those that have none.
    pub fn initialize_variables(
        &self,
        graph: &mut Graph,
        variables: &[NodeId],
        weights: &mut dyn Weights,
    ) -> Result<Vec<Warning>> {
        if variables.is_empty() {
            return Ok(Vec::new());
        }
        graph.edit_main(|editor, _| {
            let mut warnings = Vec::new();
            for &id in variables {
                let (name, storage) = (editor[id].name.clone(), editor[id].storage_name());
                let saved = match weights.lacks(storage) {
                    true => Err(Error::new("the checkpoint has none for it")),
                    false => weights.variables(&[storage]),
                };
                let value = match saved {
                    Ok(mut values) => values.swap_remove(0),
                    Err(error) => {
                        warnings
                            .push(Warning::new(format!("variable {} starts without a value: {error}", quoted(&name))));
                        continue;
                    }
                };
                let inputs = vec![id.output(0), editor.add(Node::constant(format!("{name}/saved"), &value)).output(0)];
                let (op, key) =
                    if editor[id].outputs[0].is_ref() { ("Assign", "T") } else { ("AssignVariableOp", "dtype") };
                let assign = editor.add(Node::builtin(
                    format!("{name}/restore"),
                    op,
                    [Attr::of_dtype(key, value.dtype())],
                    inputs,
                ));
                editor.add_controls(self.id(editor), [assign]);
            }
            Ok(warnings)
        })
    }

    /// Names the NoOp, or removes it if it has nothing to wait for. Returns its name if it stays.
    pub fn finish(&self, editor: &mut Editor) -> Option<String> {
        let id = self.id(editor);
        if editor[id].controls.is_empty() {
            let others = editor.control_results.iter().filter(|&&(_, other)| other != id).cloned().collect();
            editor.set_boundary(editor.arguments.clone(), editor.results.clone(), others);
            editor.remove(&[id]);
            return None;
        }
        let is_end = |holder: NodeId| editor.uses(holder).iter().any(|used| used.user().is_none());
        if !editor.find(INITIALIZER).is_some_and(is_end) {
            editor.take_name(id, INITIALIZER);
        }
        Some(editor[id].name.clone())
    }
}

/// Drops assignments that give variables another value, such as a random one, at each load.
pub fn prefer_checkpoint(graph: &mut Graph, assignments: &[NodeId]) -> Result<Warning> {
    graph.edit_main(|editor, _| {
        let variables =
            assignments.iter().map(|&id| &editor[behind_identities(editor, editor[id].inputs[0]).node].name);
        let warning = Warning::new(format!(
            "the model's init op gives these variables values that are not constant, and they are frozen with \
             those of the checkpoint instead: {}",
            quoted_list(variables)
        ));
        for &id in assignments {
            let outputs = editor[id].outputs.clone();
            editor.replace(id, Node::forwarder("", editor[id].inputs[..outputs.len()].to_vec(), &outputs));
        }
        Ok(warning.with_option("keep_variables"))
    })
}

/// The nodes with which `restore` fills the tables that `serving` needs. They get constants for what they read.
fn saved_tables(
    editor: &mut Editor,
    restore: Option<NodeId>,
    serving: &[NodeId],
    weights: &mut dyn Weights,
) -> Result<Vec<NodeId>> {
    if restore.is_none() {
        return Ok(Vec::new());
    }
    let (restores, serves) = (order::needed_by(editor, restore), order::needed_by(editor, serving.iter().copied()));
    let used: HashSet<String> =
        editor.iter().filter(|(id, _)| serves[id.index()]).map(|(_, node)| node.storage_name().to_owned()).collect();
    let mut fillers = Vec::new();
    for id in editor.ids().filter(|id| restores[id.index()]) {
        let Some((&table, entries)) = editor[id].inputs.split_first().filter(|_| tables::fills_table(&editor[id]))
        else {
            continue;
        };
        let table = behind_identities(editor, table);
        let keys: Option<Vec<String>> = entries.iter().map(|&entry| restored_key(editor, entry)).collect();
        let Some(keys) = keys.filter(|_| used.contains(editor[table.node].storage_name())) else { continue };
        let mut inputs = vec![table];
        for (key, part) in keys.iter().zip(["keys", "values"]) {
            let (name, value) = (format!("{}/{part}", editor[table.node].name), weights.entry(key)?);
            let mut id = editor.add(Node::constant(&name, &value));
            // A dense table saves its buckets as matrices, which TensorFlow refuses to import if it can see that.
            if editor[table.node].op.name.contains("Dense") {
                let attrs = [Attr::of_dtype("dtype", value.dtype()), Attr::of_shape("shape", None)];
                id =
                    editor.add(Node::builtin(name + "/any_shape", "PlaceholderWithDefault", attrs, vec![id.output(0)]));
            }
            inputs.push(id.output(0));
        }
        editor.set_inputs(id, inputs);
        editor.clear_controls(id);
        fillers.push(id);
    }
    Ok(fillers)
}

/// The key in the checkpoint that a tensor is read from.
fn restored_key(body: &Body, tensor: Output) -> Option<String> {
    let source = behind_identities(body, tensor);
    let keys = body[source.node].inputs.get(1).filter(|_| tables::reads_checkpoint(&body[source.node]))?;
    let keys =
        body[behind_identities(body, *keys).node].constant_value().filter(|keys| keys.dtype() == DataType::DtString)?;
    let port = Some(u64::from(source.port)).filter(|&port| port < keys.count())?;
    Some(String::from_utf8_lossy(keys.element_bytes(port)).into_owned())
}

/// The `candidates` that touch a resource which `serving` uses, or which another of them does that is relevant.
fn relevant(body: &Body, graph: &Graph, serving: Vec<NodeId>, candidates: &[NodeId]) -> Vec<NodeId> {
    let (mut by_resource, mut selected) = (HashMap::<&str, Vec<NodeId>>::default(), Vec::new());
    for &id in candidates {
        let handles = Vec::from_iter(body[id].inputs.iter().filter(|&&input| is_handle(body.dtype(input))));
        let sources = Vec::from_iter(handles.into_iter().map(|&handle| &body[behind_identities(body, handle).node]));
        sources.iter().for_each(|source| by_resource.entry(source.storage_name()).or_default().push(id));
        // Nobody knows what such a node touches: a custom op may find its resource by an attribute.
        let is_opaque = body[id].op.origin != Origin::TensorFlow || body[id].functions().next().is_some();
        let has_unknown_handle = sources.iter().any(|source| !source.inputs.is_empty() && !tables::is_table(source));
        selected.extend((sources.is_empty() && is_opaque || has_unknown_handle).then_some(id));
    }
    let inside_functions = graph.functions.iter().flat_map(|function| &function.body.nodes);
    for name in inside_functions.filter_map(|node| node.attr("shared_name")?.text()) {
        selected.extend(by_resource.remove(name).unwrap_or_default());
    }
    let (mut pending, mut is_reached) = ([&*serving, &selected].concat(), vec![false; body.nodes.len()]);
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_reached[id.index()], true) {
            let users = by_resource.remove(body[id].storage_name()).unwrap_or_default();
            pending.extend(body[id].predecessors().chain(users.iter().copied()));
            selected.extend(users);
        }
    }
    selected.sort_unstable();
    selected
}
