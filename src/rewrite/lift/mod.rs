//! Turns TF1 control flow into `If`, `Case` and `While`. `docs/control-flow.md` has the rules.
//!
//! Loops go first, from the inside out (`frames`, `opened`, `parts`, `loops`). To a conditional a loop is then one
//! more node. `guards` works out when each node runs, `regions` which `If` and branch it belongs
//! to, `conditionals` takes out the Switches, and `routing` makes the functions.

mod conditionals;
mod frames;
mod guards;
mod library;
mod loops;
mod nodes;
mod opened;
mod parts;
mod references;
mod regions;
mod rotation;
mod routing;
#[cfg(test)]
mod tests;

use foldhash::HashSet;

use self::library::Library;
use super::effects::{has_control_flow, is_control_flow};
use crate::base::error::{Result, quoted};
use crate::graph::{Body, Graph};

/// Loops inside loops, and within one loop or graph, the predicates that one node depends on.
const NESTING: usize = 256;

/// Which nodes of a body run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Runs {
    /// The main graph: those that the user's fetches need.
    OnDemand,
    /// A function: those that its results need, and those with effects.
    AllEffects,
}

/// Lifts the main graph and every function. The graph must be valid, and is of no use after an error.
pub fn lift_control_flow(graph: &mut Graph) -> Result<()> {
    if !graph.bodies().any(|(_, body)| has_control_flow(body)) {
        return Ok(());
    }
    // Copies of a function are equal, but lifted they would call different functions.
    let mut seen = HashSet::default();
    graph.functions.retain(|function| seen.insert(function.name().to_owned()) || !has_control_flow(&function.body));
    let mut library = Library::new(graph);
    lift_body(&mut graph.main, Runs::OnDemand, &mut library)?;
    for function in &mut graph.functions {
        lift_body(&mut function.body, Runs::AllEffects, &mut library)
            .map_err(|error| error.context(format!("function {}", quoted(function.name()))))?;
    }
    graph.functions.extend(library.into_functions());
    Ok(())
}

fn lift_body(body: &mut Body, runs: Runs, library: &mut Library) -> Result<()> {
    if has_control_flow(body) {
        body.nodes.iter().filter(|node| is_control_flow(node)).try_for_each(nodes::check_concrete)?;
        loops::lift(body, runs, library)?;
        conditionals::lift(body, runs, library)?;
        references::settle(body)?;
        body.drop_dangling_colocations();
    }
    Ok(())
}
