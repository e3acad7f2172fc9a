//! The `tf_executor` dialect: a graph, its islands, and the ops that route tensors between them.

mod parse;
mod print;
mod verify;

use super::definition::{Count, Definition, Traits, ops};
use super::{builtin, tf};
use crate::ir::{Ir, NewOperation, Operation, Type, Value};
use crate::syntax::{Form, NameResults};

/// An op that routes tensors. It takes at least `operands`.
const fn routing(operands: usize, results: Count, name_results: Option<NameResults>) -> Definition {
    Definition {
        form: Form { name_results, ..Form::custom(parse::routing, print::routing) },
        operands: Count::AtLeast(operands),
        results,
        parents: &[GRAPH],
        verify: verify::routing,
        ..Definition::PLAIN
    }
}

ops! {
    after tf::END;
    GRAPH = "tf_executor.graph" => Definition {
        form: Form::custom(parse::graph, print::graph),
        operands: Count::Exactly(0),
        regions: Count::Exactly(1),
        verify: verify::graph,
        ..Definition::PLAIN
    }.with(Traits::HOLDER);
    FETCH = "tf_executor.fetch" =>
        Definition { verify: verify::controls_last, ..Definition::terminator(builtin::TERMINATOR, &[GRAPH]) };
    ISLAND = "tf_executor.island" => Definition {
        form: Form {
            name_results: Some(name_outputs),
            abbreviated: Some(print::wraps),
            ..Form::custom(parse::island, print::island)
        },
        results: Count::AtLeast(1),
        regions: Count::Exactly(1),
        parents: &[GRAPH],
        verify: verify::island,
        ..Definition::PLAIN
    }.with(Traits::HOLDER);
    YIELD = "tf_executor.yield" => Definition::terminator(builtin::TERMINATOR, &[ISLAND]);
    SWITCH = "tf_executor.Switch" =>
        routing(2, Count::Exactly(3), Some(|_, _, name| name_each(&["falseOutput", "trueOutput", "control"], name)));
    SWITCH_N = "tf_executor._SwitchN" =>
        Definition { properties: &["num_outs"], ..routing(2, Count::AtLeast(1), Some(name_outputs)) };
    MERGE = "tf_executor.Merge" =>
        routing(0, Count::Exactly(3), Some(|_, _, name| name_each(&["output", "value_index", "control"], name)));
    ENTER = "tf_executor.Enter" =>
        Definition { properties: &ENTER_PROPERTIES, ..routing(1, Count::Exactly(2), Some(name_output)) };
    EXIT = "tf_executor.Exit" => routing(1, Count::Exactly(2), Some(name_output));
    LOOP_COND = "tf_executor.LoopCond" => routing(1, Count::Exactly(2), Some(name_output));
    /// The half of a NextIteration that gives the value. It comes first, so that the graph has no cycle.
    SOURCE = "tf_executor.NextIteration.Source" => Definition {
        operands: Count::Exactly(0),
        ..routing(0, Count::Exactly(3), Some(|_, _, name| name_each(&["output", "token", "control"], name)))
    };
    /// The half that takes the value, and its Source's token.
    SINK = "tf_executor.NextIteration.Sink" => routing(2, Count::Exactly(0), None);
    CONTROL_TRIGGER = "tf_executor.ControlTrigger" => routing(0, Count::Exactly(1), None);
}

pub const ENTER_PROPERTIES: [&str; 3] = ["frame_name", "is_constant", "parallel_iterations"];

fn name_each(names: &[&str], name: &mut dyn FnMut(usize, &str)) {
    for (position, text) in names.iter().enumerate() {
        name(position, text);
    }
}

fn name_output(_: &Ir, _: Operation, name: &mut dyn FnMut(usize, &str)) {
    name_each(&["output", "control"], name);
}

fn name_outputs(ir: &Ir, operation: Operation, name: &mut dyn FnMut(usize, &str)) {
    let outputs = ir[operation].results.len().saturating_sub(1);
    if outputs > 0 {
        name(0, "outputs");
    }
    name(outputs, "control");
}

pub fn is_own(ir: &Ir, operation: Operation) -> bool {
    (GRAPH..=CONTROL_TRIGGER).contains(&ir[operation].name)
}

/// The control result of an island, or of any other operation of a graph but a Sink and the fetch.
pub fn control(ir: &Ir, operation: Operation) -> Value {
    ir[operation].results.last().expect("the verifier has seen a control result")
}

/// The fetch of a graph or the yield of an island.
pub fn end_of(ir: &Ir, graph_or_island: Operation) -> Operation {
    ir.terminator(graph_or_island).expect("the verifier has seen a terminator")
}

/// The one operation of an island that yields exactly that operation's results.
#[inline]
pub fn wrapped(ir: &Ir, island: Operation) -> Option<Operation> {
    let inner = ir.first(ir.entry_block(island).filter(|_| ir[island].name == ISLAND)?)?;
    let terminator = ir.next(inner).filter(|&second| ir[second].name == YIELD)?;
    ir[inner].results.are(ir.operands(terminator)).then_some(inner)
}

/// The graph of a function that holds nothing else but its return.
pub fn only_graph(ir: &Ir, function: Operation) -> Option<Operation> {
    let block = ir.only_block(*ir.regions(function).first()?)?;
    ir.first(block).filter(|&graph| ir[graph].name == GRAPH && ir.next(graph) == ir.last(block))
}

/// Moves `inner` into a new island, in no block yet, that waits for `controls` and yields its results.
/// The island has the location of `inner`, whose uses stay as they are.
#[inline]
pub fn wrap(ir: &mut Ir, inner: Operation, controls: &[Value]) -> Operation {
    let (region, block) = ir.add_region_with_block();
    let results = ir[inner].results;
    // Nearly every node has one output, which needs no lists on the heap.
    let (operands, result_types): (&[Value], &[Type]) = match results.len() {
        1 => (&[results.at(0)], &[ir.type_of(results.at(0)), Type::CONTROL]),
        _ => (&results.to_vec(), &[ir.types_of(results), &[Type::CONTROL]].concat()),
    };
    let terminator = ir.add_operation(NewOperation { operands, ..ir.made_from(inner, YIELD) });
    ir.detach(inner);
    ir.append(block, inner);
    ir.append(block, terminator);
    ir.add_operation(NewOperation {
        operands: controls,
        result_types,
        regions: &[region],
        ..ir.made_from(inner, ISLAND)
    })
}
