//! TensorFlow ends the name of each function that it traces with a counter, as in `__inference_call_123`,
//! and puts such numbers into the names of arguments too. They differ between two saves of one model.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::pair_up;
use crate::graph::{Body, Function, Graph, Node};
use crate::ops::{Attr, Attrs, OpType, Origin};
use crate::proto::{NameAttrList, OpDef, Value};
use crate::rewrite::tables;

/// The attributes whose text can hold a counter.
const NUMBERED_ATTRS: [&str; 4] =
    ["_gradient_op_type", "_user_specified_name", "forward_function_name", "backward_function_name"];

/// The text without its digits.
fn stem(name: &str) -> String {
    name.replace(|letter: char| letter.is_ascii_digit(), "")
}

/// `__inference_call_` for `__inference_call_123`. A gradient's name has more than one counter.
fn function_stem(name: &str) -> String {
    name.split('_').filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit())).collect::<Vec<_>>().join("_")
}

/// For each function of the second graph, the function of the first that it stands for.
pub struct Renumbering<'a> {
    first: &'a Graph,
    partners: BTreeMap<&'a str, &'a Function>,
}

impl<'a> Renumbering<'a> {
    /// Functions are matched by where they are called, and those that nothing calls by their order.
    pub fn between(first: &'a Graph, second: &'a Graph) -> Self {
        let names = |graph: &'a Graph| BTreeSet::from_iter(graph.functions.iter().map(Function::name));
        let mut matcher = Matcher::new(first, second);
        if names(first) != names(second) {
            matcher.follow_calls(&first.main, &second.main);
            matcher.match_the_rest();
        }
        Self { first, partners: matcher.partners }
    }

    /// The name that the first graph has for a function of the second.
    pub fn function_name(&self, name: &str) -> String {
        match self.partners.get(name) {
            Some(partner) => partner.name().to_owned(),
            None => name.to_owned(),
        }
    }

    /// The second graph's name for each function of the first that has a partner.
    pub fn names_in_second(&self) -> HashMap<&'a str, &'a str> {
        self.partners.iter().map(|(&second, first)| (first.name(), second)).collect()
    }

    /// The second graph with the numbers of the first.
    pub fn apply<'g>(&self, second: &'g Graph) -> Cow<'g, Graph> {
        if self.partners.is_empty() {
            return Cow::Borrowed(second);
        }
        let mut graph = second.clone();
        self.renumber_body(&mut graph.main, Some(&self.first.main));
        for function in &mut graph.functions {
            let partner = self.partners.get(function.name()).copied();
            self.renumber_body(&mut function.body, partner.map(|partner| &partner.body));
            if let Some(partner) = partner {
                renumber_function(function, partner);
            }
        }
        for entry in &mut graph.gradients {
            (entry.function_name, entry.gradient_func) =
                (self.function_name(&entry.function_name), self.function_name(&entry.gradient_func));
        }
        for (entry, first) in graph.registered_gradients.iter_mut().zip(&self.first.registered_gradients) {
            entry.gradient_func = self.function_name(&entry.gradient_func);
            adopt(&mut entry.registered_op_type, &first.registered_op_type);
        }
        Cow::Owned(graph)
    }

    fn renumber_body(&self, body: &mut Body, first: Option<&Body>) {
        let partners: HashMap<&str, &Node> =
            first.iter().flat_map(|first| &first.nodes).map(|node| (&*node.name, node)).collect();
        for node in &mut body.nodes {
            if node.op.origin == Origin::Function {
                let def = OpDef { name: self.function_name(&node.op.name), ..node.op.def.clone().unwrap_or_default() };
                node.op = OpType::defined(def, Origin::Function);
            }
            let calls: Vec<Attr> = node.attrs.iter().filter_map(|attr| self.renamed_call(attr)).collect();
            if !calls.is_empty() {
                node.attrs = node.attrs.with(calls);
            }
            if let Some(partner) = partners.get(&*node.name) {
                adopt_attrs(&mut node.attrs, &partner.attrs);
                if tables::is_table(node) {
                    adopt_attr(&mut node.attrs, &partner.attrs, "shared_name");
                }
            }
        }
    }

    fn renamed_call(&self, attr: &Attr) -> Option<Attr> {
        attr.funcs().first()?;
        let mut value = attr.to_proto();
        let funcs: &mut [NameAttrList] = match value.value.as_mut()? {
            Value::Func(func) => std::slice::from_mut(func),
            Value::List(list) => &mut list.func,
            _ => return None,
        };
        for func in funcs.iter_mut() {
            func.name = self.function_name(&func.name);
        }
        Some(Attr::new(attr.key(), value))
    }
}

/// Takes the first's spelling if only digits differ.
fn adopt(name: &mut String, first: &str) {
    if stem(name) == stem(first) {
        first.clone_into(name);
    }
}

fn adopt_attrs(attrs: &mut Attrs, first: &Attrs) {
    for key in NUMBERED_ATTRS {
        adopt_attr(attrs, first, key);
    }
}

fn adopt_attr(attrs: &mut Attrs, first: &Attrs, key: &str) {
    if let (Some(own), Some(other)) = (attrs.get(key).and_then(Attr::text), first.get(key).and_then(Attr::text))
        && own != other
        && stem(own) == stem(other)
    {
        *attrs = attrs.with([Attr::of_text(key, other)]);
    }
}

/// Callers know arguments and results by their places, so their names mean nothing.
fn renumber_function(function: &mut Function, first: &Function) {
    let (signature, body) = (&mut function.signature, &mut function.body);
    first.name().clone_into(&mut signature.name);
    adopt_attrs(&mut function.attrs, &first.attrs);
    let own = signature.input_arg.iter_mut().chain(&mut signature.output_arg);
    for (arg, first) in own.zip(first.signature.input_arg.iter().chain(&first.signature.output_arg)) {
        adopt(&mut arg.name, &first.name);
    }
    for (id, &first_id) in body.arguments.clone().into_iter().zip(&first.body.arguments) {
        adopt(&mut body[id].name, &first.body[first_id].name);
        adopt_attrs(&mut body[id].attrs, &first.body[first_id].attrs);
    }
    // A table's initializer has the table's number in its name scope.
    let filler = |body: &Body| body.ids().find(|&id| tables::fills_table(&body[id]));
    if let Some((id, first_id)) = filler(body).zip(filler(&first.body)) {
        let name = &first.body[first_id].name;
        adopt(&mut body[id].name, name);
        let keys = body.control_results.iter_mut().map(|(key, _)| key).chain(&mut signature.control_output);
        for key in keys {
            adopt(key, name);
        }
    }
}

struct Matcher<'a> {
    libraries: [HashMap<&'a str, &'a Function>; 2],
    partners: BTreeMap<&'a str, &'a Function>,
    /// The functions of the first graph that have a partner.
    taken: HashSet<&'a str>,
}

impl<'a> Matcher<'a> {
    fn new(first: &'a Graph, second: &'a Graph) -> Self {
        let libraries =
            [first, second].map(|graph| graph.functions.iter().map(|function| (function.name(), function)).collect());
        Self { libraries, partners: BTreeMap::new(), taken: HashSet::default() }
    }

    /// Makes partners of two functions, if both are free and only their numbers differ. Returns their bodies.
    fn pair(&mut self, first: &'a str, second: &'a str) -> Option<(&'a Body, &'a Body)> {
        let (a, b) = (*self.libraries[0].get(first)?, *self.libraries[1].get(second)?);
        let is_free = !self.taken.contains(first) && !self.partners.contains_key(second);
        (is_free && function_stem(first) == function_stem(second)).then(|| {
            self.taken.insert(first);
            self.partners.insert(second, a);
            (&a.body, &b.body)
        })
    }

    fn follow_calls(&mut self, first: &'a Body, second: &'a Body) {
        let callers = |body: &'a Body| {
            body.nodes.iter().filter(|node| node.functions().next().is_some()).map(|node| (&*node.name, node))
        };
        let mut pending = vec![(first, second)];
        while let Some((first, second)) = pending.pop() {
            for (a, b) in pair_up(callers(first), callers(second)).filter_map(|(_, a, b)| a.zip(b)) {
                pending.extend(a.functions().zip(b.functions()).filter_map(|(a, b)| self.pair(a, b)));
            }
        }
    }

    /// A counter only goes up, so functions with one stem are in the same order in both graphs.
    fn match_the_rest(&mut self) {
        let first = in_order(self.libraries[0].keys().copied().filter(|name| !self.taken.contains(name)));
        let second = in_order(self.libraries[1].keys().copied().filter(|name| !self.partners.contains_key(name)));
        for (_, a, b) in pair_up(first, second) {
            if let Some((first, second)) = a.zip(b).and_then(|(a, b)| self.pair(a, b)) {
                self.follow_calls(first, second);
            }
        }
    }
}

/// Each name with its stem, by rising number.
fn in_order<'a>(names: impl Iterator<Item = &'a str>) -> Vec<(String, &'a str)> {
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|name| (name.len(), *name));
    names.into_iter().map(|name| (function_stem(name), name)).collect()
}
