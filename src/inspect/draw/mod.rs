//! Pictures of a graph: which nodes to show, how to group them, and where to put them.

mod dot;
mod group;
mod layout;
mod select;
mod svg;

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use foldhash::HashSet;

use self::group::Group;
use self::select::is_handle;
use super::guess::{Candidate, guess};
use super::roles::{Role, Roles, is_weight};
use super::view::View;
use crate::Model;
use crate::base::error::Result;
use crate::graph::{Graph, Node, NodeId, Output};
use crate::shapes::{self, Shapes};

/// What [`draw`] shows. The default is the main graph, fitted to a page.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DrawOptions {
    /// Draws this function in place of the main graph.
    pub function: Option<String>,
    /// Gives a box to each name scope this many levels deep, however many that makes.
    pub depth: Option<usize>,
    /// Draws only this node and those nearest to it.
    pub around: Option<String>,
    /// Keeps the weights, and the nodes that train, save and watch the model, in a large graph too.
    pub everything: bool,
}

/// Boxes and arrows, ready to be written.
#[derive(Clone, Debug)]
pub struct Drawing {
    caption: Vec<String>,
    boxes: Vec<Figure>,
    arrows: Vec<Arrow>,
}

#[derive(Clone, Debug)]
struct Figure {
    name: String,
    /// The op or the number of nodes, and the type of what leaves.
    detail: String,
    style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    Node,
    Scope,
    Input,
    Output,
    /// A weight, or what is no part of the model.
    Aside,
    Focus,
    Missing,
}

impl Style {
    /// The fill and the outline.
    fn colours(self) -> (&'static str, &'static str) {
        match self {
            Self::Node => ("#ffffff", "#57606a"),
            Self::Scope => ("#dfeafb", "#3b68b0"),
            Self::Input => ("#d9f2de", "#2a7f3f"),
            Self::Output => ("#ffe6c7", "#b5630b"),
            Self::Aside => ("#f0f1f3", "#a3aab3"),
            Self::Focus => ("#fff3a3", "#8a6d00"),
            Self::Missing => ("#ffdcdc", "#c62828"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Arrow {
    from: usize,
    to: usize,
    /// Whether it stands for control edges alone.
    is_control: bool,
}

/// About as many boxes as can be read on a page.
const PAGE: usize = 40;

/// Weights sit side by side, so a graph that shows them is too wide with fewer.
const DRAWN_WHOLE: usize = 25;

/// Chooses the boxes and arrows of a picture. Fails if the function or the node does not exist.
pub fn draw(model: &Model, options: &DrawOptions) -> Result<Drawing> {
    let view = View::find(&model.graph, options.function.as_deref())?;
    let focus = options.around.as_deref().map(|name| view.node_named(name)).transpose()?;
    let roles = Roles::new(&model.graph, view.body);
    let guess = guess(view.body, &roles);
    let chosen = |candidates: &[Candidate]| -> Vec<NodeId> {
        candidates.iter().filter(|candidate| candidate.is_chosen).map(|candidate| candidate.tensor.node).collect()
    };
    let (mut inputs, outputs) = (chosen(&guess.inputs), chosen(&guess.outputs));
    inputs.retain(|&id| !is_handle(&view.body[id]));
    let shown = match focus {
        Some(focus) => select::around(view.body, focus),
        None if options.everything || view.body.nodes.len() <= DRAWN_WHOLE => roles.order.clone(),
        None => select::model_only(view.body, &roles),
    };
    // A few ends have boxes of their own wherever they are; many would fill the page.
    let few = [&inputs, &outputs].into_iter().filter(|ends| ends.len() <= PAGE / 5 && options.depth.is_none());
    let apart: HashSet<NodeId> = few.flatten().copied().chain(focus).collect();
    let groups = group::collapse(view.body, &roles.order, &shown, &apart, options.depth);
    let mut styles: Vec<_> = view.body.iter().map(|(id, node)| plain_style(view, &roles, id, node)).collect();
    for (ids, style) in [(&inputs, Style::Input), (&outputs, Style::Output), (&Vec::from_iter(focus), Style::Focus)] {
        ids.iter().for_each(|id| styles[id.index()] = style);
    }
    let mut drawing = connect(view, &groups, &styles, &shapes::infer(&model.graph));
    drawing.caption = caption(view, &shown, focus);
    let inner = outputs.first().and_then(|&id| model_function(&model.graph, &view.body[id]));
    drawing.caption.extend(inner.map(|name| format!("The output is computed in --function {name}")));
    Ok(drawing)
}

fn plain_style(view: View, roles: &Roles, id: NodeId, node: &Node) -> Style {
    match roles.of(id) {
        _ if node.is_missing() => Style::Missing,
        Role::Model if !is_weight(view.body, node) => Style::Node,
        _ => Style::Aside,
    }
}

fn connect(view: View, groups: &[Group], styles: &[Style], shapes: &Shapes) -> Drawing {
    let body = view.body;
    let mut group_of = vec![None; body.nodes.len()];
    for (index, group) in groups.iter().enumerate() {
        group.members.iter().for_each(|id| group_of[id.index()] = Some(index));
    }
    let mut arrows = BTreeMap::new();
    // For each group, the first tensor that leaves it and whether it is the only one.
    let mut leaving: Vec<Option<(Output, bool)>> = vec![None; groups.len()];
    for (id, node) in body.iter() {
        let Some(to) = group_of[id.index()] else { continue };
        let other_group = |source: NodeId| group_of[source.index()].filter(|&from| from != to);
        for (from, &input) in node.inputs.iter().filter_map(|input| Some((other_group(input.node)?, input))) {
            arrows.insert((from, to), false);
            let (first, is_alone) = leaving[from].get_or_insert((input, true));
            *is_alone &= *first == input;
        }
        for from in node.controls.iter().filter_map(|&control| other_group(control)) {
            arrows.entry((from, to)).or_insert(true);
        }
    }
    let figure = |(group, leaving): (&Group, Option<(Output, bool)>)| {
        let mut tensor = leaving.filter(|(_, is_alone)| *is_alone).map(|(tensor, _)| tensor);
        let (mut detail, style) = match group.members[..] {
            [id] if body[id].is_missing() => ("missing".to_owned(), Style::Missing),
            [id] => {
                tensor = tensor.or((body[id].outputs.len() == 1).then(|| id.output(0)));
                (body[id].op.name.clone(), styles[id.index()])
            }
            ref members => {
                let is_aside = members.iter().all(|id| styles[id.index()] == Style::Aside);
                (format!("{} nodes", members.len()), if is_aside { Style::Aside } else { Style::Scope })
            }
        };
        let known = tensor.map(|tensor| view.tensor_type(shapes, tensor)).filter(|known| known.shape.is_some());
        detail.extend(known.map(|known| format!(" · {known}")));
        Figure { name: group.name.clone(), detail, style }
    };
    Drawing {
        caption: Vec::new(),
        boxes: groups.iter().zip(leaving).map(figure).collect(),
        arrows: arrows.into_iter().map(|((from, to), is_control)| Arrow { from, to, is_control }).collect(),
    }
}

fn caption(view: View, shown: &[NodeId], focus: Option<NodeId>) -> Vec<String> {
    let place = view.function_name().map_or("Main graph".to_owned(), |name| format!("Function {name}"));
    let shown: HashSet<_> = shown.iter().collect();
    let (all, hidden) = (view.nodes().count(), view.nodes().filter(|(id, _)| !shown.contains(id)).count());
    let note = match focus {
        Some(focus) => Some(format!("The {} nearest to {}", all - hidden, view.body[focus].name)),
        None => (hidden > 0).then(|| format!("--all adds {hidden}: weights, shapes, training, saving and checks")),
    };
    [format!("{place}: {all} nodes")].into_iter().chain(note).collect()
}

/// The function that does the work of a call, behind those that only pass it on, as TF2's do.
fn model_function<'a>(graph: &'a Graph, call: &'a Node) -> Option<&'a str> {
    let indexes = graph.function_indexes();
    let callee = |node: &Node| Some(&graph.functions[*indexes.get(node.attr("f")?.func()?.name.as_str())?]);
    let mut seen = HashSet::default();
    let mut function = callee(call)?;
    while seen.insert(function.name()) {
        let mut working =
            function.body.nodes.iter().filter(|node| !matches!(&*node.op.name, "_Arg" | "Identity" | "NoOp"));
        match (working.next().and_then(callee), working.next()) {
            (Some(inner), None) => function = inner,
            _ => break,
        }
    }
    Some(function.name())
}

/// Text from a model with what cannot be printed written as escapes, such as `\u{1b}`.
fn printable(text: &str) -> String {
    let escape =
        |letter: char| if "\"'\\".contains(letter) { letter.to_string() } else { letter.escape_debug().to_string() };
    text.chars().map(escape).collect()
}

impl Drawing {
    /// Lays the picture out and writes it as SVG. Fails if it has too many boxes for that, which
    /// takes a [`DrawOptions::depth`].
    pub fn write_svg(&self, out: &mut dyn Write) -> Result<()> {
        let mut out = BufWriter::new(out);
        svg::write(self, &mut out)?;
        Ok(out.flush()?)
    }

    /// Writes the picture in Graphviz's DOT language.
    pub fn write_dot(&self, out: &mut dyn Write) -> Result<()> {
        let mut out = BufWriter::new(out);
        dot::write(self, &mut out)?;
        Ok(out.flush()?)
    }
}
