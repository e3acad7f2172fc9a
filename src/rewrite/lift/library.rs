//! The functions that lifting adds to a graph.

use super::nodes::{check_concrete, dedup, has_effect};
use super::references;
use crate::base::error::{Result, bail};
use crate::graph::{Body, Function, Graph, Node, UniqueNames};
use crate::ops;
use crate::proto::NameAttrList;

/// Every branch takes every argument and returns every result, so a small graph could ask for a
/// huge one. New functions may hold this many nodes and results, and `GROWTH` for each old node.
const ALLOWANCE: usize = 1 << 20;
const GROWTH: usize = 32;

pub struct Library {
    functions: Vec<Function>,
    names: UniqueNames,
    room: usize,
}

/// A new function, as its caller sees it.
pub struct Callee {
    pub func: NameAttrList,
    pub is_stateful: bool,
}

impl Library {
    pub fn new(graph: &Graph) -> Self {
        let nodes = || graph.bodies().flat_map(|(_, body)| &body.nodes);
        let mut taken: foldhash::HashSet<&str> = nodes().map(|node| &*node.op.name).collect();
        taken.extend(graph.functions.iter().map(Function::name));
        taken.extend(graph.gradients.iter().flat_map(|pair| [&*pair.function_name, &*pair.gradient_func]));
        Self { functions: Vec::new(), names: UniqueNames::new(taken), room: ALLOWANCE + GROWTH * nodes().count() }
    }

    pub fn into_functions(self) -> Vec<Function> {
        self.functions
    }

    /// Accounts for `count` more nodes, before they are made.
    pub fn spend(&mut self, count: usize) -> Result<()> {
        let Some(room) = self.room.checked_sub(count) else {
            bail!("the lifted graph is too large: the limit is {ALLOWANCE} nodes and {GROWTH} for each of the input");
        };
        self.room = room;
        Ok(())
    }

    /// Makes a function named after `scope` and `role` of a body without TF1 control flow.
    pub fn add(&mut self, scope: &str, role: &str, mut body: Body) -> Result<Callee> {
        body.nodes.iter().try_for_each(check_concrete)?;
        references::settle(&mut body)?;
        let is_argument = body.argument_mask();
        let inner = || body.iter().filter(|(id, _)| !is_argument[id.index()]);
        let mut names = UniqueNames::new(inner().map(|(_, node)| &*node.name));
        let mut must_run: Vec<_> = inner().filter(|(_, node)| has_effect(node)).map(|(id, _)| id).collect();
        let is_stateful = !must_run.is_empty();
        must_run.extend(body.control_results.iter().map(|&(_, id)| id).filter(|id| !is_argument[id.index()]));
        dedup(&mut must_run);
        body.control_results = must_run.into_iter().map(|id| (body[id].name.clone(), id)).collect();
        for (node, is_one) in body.nodes.iter_mut().zip(&is_argument) {
            node.controls.retain(|id| !is_argument[id.index()]);
            if *is_one {
                node.name = names.claim(&identifier(&node.name));
            }
        }
        for index in 0..body.results.len() {
            let (result, dtype) = (body.results[index], body.dtype(body.results[index]));
            if dtype.is_ref() {
                let name = names.claim(&format!("{}/read", body[result.node].name));
                body.results[index] = body.push(Node::forwarder(name, vec![result], &[dtype.base()])).output(0);
            }
        }
        body.drop_dangling_colocations();
        let result_names: Vec<_> =
            (0..body.results.len()).map(|index| names.claim(&format!("result{index}"))).collect();
        let wanted = format!("{}_{role}", identifier(scope));
        let mut name = self.names.claim(&wanted);
        while ops::builtin(&name).is_some() {
            name = self.names.claim(&wanted);
        }
        let mut function = Function::new(name.clone(), body, result_names);
        function.signature.is_stateful = is_stateful;
        self.functions.push(function);
        Ok(Callee { func: NameAttrList { name, ..NameAttrList::default() }, is_stateful })
    }
}

/// The end of `name` in the form that an argument's name must have: `[a-z][a-z0-9_]*`.
fn identifier(name: &str) -> String {
    const LONGEST: usize = 64;
    let tail = name.as_bytes()[name.len().saturating_sub(LONGEST)..].iter();
    let letters = tail.skip_while(|byte| !byte.is_ascii_alphabetic());
    let plain: String =
        letters.map(|byte| if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase().into() } else { '_' }).collect();
    if plain.is_empty() { "unnamed".to_owned() } else { plain }
}
