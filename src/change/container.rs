//! What a container needs of its graph, and how its signatures follow an edit.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::base::error::{Result, Warning, quoted_list};
use crate::eval::dims::UNKNOWN;
use crate::graph::split_port;
use crate::model::Model;
use crate::model::meta::{INIT_OP_COLLECTIONS, INIT_OP_SIGNATURE};
use crate::model::references::Holder;
use crate::model::signatures;
use crate::proto::{TensorInfo, TensorShapeProto};
use crate::shapes;

impl Model {
    /// The nodes and tensors that these parts of the container name.
    pub(super) fn names_held_by(&self, counts: impl Fn(&Holder) -> bool) -> Vec<String> {
        let mut names = Vec::new();
        self.meta.clone().visit_names(&mut |holder, name| names.extend(counts(holder).then(|| name.clone())));
        names
    }

    /// All that the container names, apart from the insides of TF1's conditionals and loops, which only gradients need.
    pub(super) fn held_names(&self) -> Vec<String> {
        self.names_held_by(|holder| !matches!(holder, Holder::Collection(name) if name.ends_with("_context")))
    }

    /// What a loader needs, whatever is served.
    pub(super) fn names_for_loading(&self) -> Vec<String> {
        self.names_held_by(|holder| match holder {
            Holder::Signature(key) => key == INIT_OP_SIGNATURE,
            Holder::Collection(name) => {
                name.ends_with("variables")
                    || INIT_OP_COLLECTIONS.contains(&&**name)
                    || ["table_initializer", "saved_model_assets", "global_step"].contains(&&**name)
            }
            Holder::Saver | Holder::Assets | Holder::ObjectGraph => true,
        })
    }

    /// The functions that the object graph offers.
    pub(super) fn held_functions(&self) -> Result<Vec<String>> {
        Ok(self
            .meta
            .decode_object_graph()?
            .into_iter()
            .flat_map(|objects| objects.concrete_functions.into_keys())
            .collect())
    }

    /// The tensor of a key of the signatures, the default one's first.
    pub(super) fn tensor_of_key(&self, key: &str) -> Option<&str> {
        let default = self.meta.default_signature().map(|key| &self.meta.signatures[key]);
        let all = default.into_iter().chain(self.meta.public_signatures().map(|(_, signature)| signature));
        let mut infos = all.filter_map(|signature| signature.inputs.get(key).or(signature.outputs.get(key)));
        infos.find_map(|info| if let [only] = *info.tensor_names() { Some(only) } else { None })
    }

    /// Python loads a model's functions from its object graph, and not from the main graph. They would not show an edit of that.
    pub(super) fn drop_object_graph(&mut self) {
        if !self.meta.drop_object_graph() {
            return;
        }
        self.warnings.push(Warning::new(
            "the object graph would not show this edit; it is left out, so TensorFlow will load the signatures and \
             no Python objects",
        ));
    }

    /// Takes a node from the inputs of every signature. Returns whether one had it.
    pub(super) fn remove_signature_input(&mut self, node: &str) -> bool {
        let is_it = |info: &TensorInfo| info.tensor_names().iter().any(|name| split_port(name).0 == node);
        let was_input = self.meta.signatures.values().flat_map(|signature| signature.inputs.values()).any(is_it);
        self.meta.signatures.values_mut().for_each(|signature| signature.inputs.retain(|_, info| !is_it(info)));
        was_input
    }

    /// After a cut: each signature keeps the outputs that are left, under their keys, and has the inputs
    /// that these now need. The default one gains the `outputs` that none has.
    pub(super) fn fit_signatures(&mut self, outputs: &[String]) -> Result<()> {
        let default = self.meta.default_signature().map(str::to_owned);
        let keys = Vec::from_iter(self.meta.public_signatures().map(|(key, _)| key.clone()));
        let nodes: HashSet<&str> = self.graph.main.nodes.iter().map(|node| &*node.name).collect();
        let is_left = |info: &TensorInfo| info.tensor_names().iter().all(|name| nodes.contains(split_port(name).0));
        let has = |infos: &BTreeMap<String, TensorInfo>, tensor: &str| {
            infos.values().flat_map(TensorInfo::tensor_names).any(|name| split_port(name) == split_port(tensor))
        };
        let unlisted = outputs
            .iter()
            .filter(|tensor| !self.meta.signatures.values().any(|signature| has(&signature.outputs, tensor)));
        let (unlisted, mut emptied) = (Vec::from_iter(unlisted.cloned()), Vec::new());
        for key in keys {
            let mut signature = self.meta.signatures.remove(&key).unwrap_or_default();
            signature.outputs.retain(|_, info| is_left(info));
            signature.inputs.retain(|_, info| is_left(info));
            let names = |infos: &BTreeMap<String, TensorInfo>| {
                Vec::from_iter(infos.values().flat_map(TensorInfo::tensor_names).map(str::to_owned))
            };
            let mut fetched = names(&signature.outputs);
            fetched.extend(unlisted.iter().filter(|_| Some(&key) == default.as_ref()).cloned());
            if fetched.is_empty() {
                emptied.push(key);
                continue;
            }
            let whole = signatures::of_tensors(&self.graph, &names(&signature.inputs), &fetched)?;
            for (own, all) in [(&mut signature.inputs, whole.inputs), (&mut signature.outputs, whole.outputs)] {
                let new = Vec::from_iter(all.into_iter().filter(|(_, info)| !has(own, info.tensor_names()[0])));
                own.extend(new);
            }
            self.meta.signatures.insert(key, signature);
        }
        if !emptied.is_empty() {
            self.warnings
                .push(Warning::new(format!("these signatures have no output left, and go: {}", quoted_list(emptied))));
        }
        Ok(())
    }

    /// Gives the signatures the shapes that their tensors have now. Of a size that is not known, only the first is forgotten.
    pub(super) fn update_signature_shapes(&mut self) {
        if self.meta.signatures.is_empty() {
            return;
        }
        let (shapes, nodes) = (shapes::infer(&self.graph), self.graph.main.by_name());
        let signatures = self.meta.signatures.values_mut();
        for info in signatures.flat_map(|signature| signature.inputs.values_mut().chain(signature.outputs.values_mut()))
        {
            let [name] = *info.tensor_names() else { continue };
            let (node, port) = split_port(name);
            let Some(&id) = nodes.get(node).filter(|&&id| (port as usize) < self.graph.main[id].outputs.len()) else {
                continue;
            };
            let (is_given, now) = (self.graph.main[id].inputs.is_empty(), shapes.of(0, id.output(port)).dims.clone());
            let dims = match (now, info.tensor_shape.as_ref().and_then(TensorShapeProto::dims)) {
                (now, Some(old)) if !is_given && now.as_ref().is_none_or(|now| now.len() == old.len()) => {
                    let size = |(axis, &old): (usize, &i64)| match now.as_ref().map_or(UNKNOWN, |now| now[axis]) {
                        UNKNOWN if axis > 0 => old,
                        size => size,
                    };
                    Some(old.iter().enumerate().map(size).collect())
                }
                (now, _) => now,
            };
            info.tensor_shape = Some(TensorShapeProto::from_dims(dims.as_deref()));
        }
    }
}
