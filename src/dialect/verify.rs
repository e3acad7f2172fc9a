//! Checks a module, so that later stages can index freely: the rules that hold for every operation,
//! then each op's own.

use super::definition::{Count, Definition, require};
use super::dominance::Dominators;
use super::table::definition;
use super::verifier::{Rules, Verifier};
use super::{func, tf_saved_model};
use crate::base::error::{Error, Result, quoted};
use crate::base::parallel;
use crate::ir::{self, Block, Ir, Operation, Region, SymbolTable, Value};
use crate::syntax::undominated;

/// Errors carry the operation's byte offset.
pub fn verify(ir: &Ir, rules: Rules) -> Result<()> {
    let checks_saved_model = rules == Rules::TensorFlow && ir.has_key(|key| key.starts_with(tf_saved_model::PREFIX));
    module(ir, ir.root, rules, checks_saved_model)
}

fn module(ir: &Ir, module: Operation, rules: Rules, checks_saved_model: bool) -> Result<()> {
    let symbols = &SymbolTable::of(ir, module);
    let walk = Walk { verifier: Verifier { ir, symbols, rules }, checks_saved_model, branching: None, isolated: None };
    walk.own_rules(module)?;
    let members: Vec<Operation> = ir.body(module).collect();
    for &member in &members {
        if let Some(name) = ir.text_attr(member, "sym_name").filter(|name| symbols.get(name) != Some(member)) {
            return Err(Error::new(format!("redefinition of symbol named {}", quoted(name))).at(ir[member].offset));
        }
    }
    let nodes = ir.operation_count() / 3;
    parallel::for_nodes(nodes, || parallel::try_map(members, |member| walk.operation(member))).map(drop)
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    verifier: Verifier<'a>,
    checks_saved_model: bool,
    /// The innermost region around the walk that has several blocks.
    branching: Option<&'a Branching<'a>>,
    /// The innermost operation around the walk whose regions may use no value from outside.
    isolated: Option<Operation>,
}

struct Branching<'a> {
    region: Region,
    dominators: Dominators,
    outer: Option<&'a Branching<'a>>,
}

impl Walk<'_> {
    #[inline(always)]
    fn operation(&self, operation: Operation) -> Result<()> {
        let ir = self.verifier.ir;
        if ir[operation].name == ir::MODULE {
            return module(ir, operation, self.verifier.rules, self.checks_saved_model);
        }
        self.own_rules(operation)?;
        for (index, &operand) in ir.operands(operation).iter().enumerate() {
            if !self.is_made_earlier(operand, operation) {
                self.dominates(operand, operation, index)?;
            }
        }
        if ir.regions(operation).is_empty() { Ok(()) } else { self.regions(operation) }
    }

    #[inline(never)]
    fn regions(&self, operation: Operation) -> Result<()> {
        let ir = self.verifier.ir;
        let is_isolated = definition(ir[operation].name).is_some_and(|definition| definition.form.is_isolated);
        let inside = if is_isolated { &Walk { isolated: Some(operation), ..*self } } else { self };
        for &region in ir.regions(operation) {
            match ir.only_block(region) {
                Some(block) => ir.operations(block).try_for_each(|inner| inside.operation(inner))?,
                None => inside.branching_region(operation, region)?,
            }
        }
        if ir[operation].name == func::FUNC {
            let mut ends = ir.blocks(ir.regions(operation)[0]).filter_map(|block| ir.last(block));
            ends.try_for_each(|last| func::verify_end(&self.verifier, last))?;
        }
        Ok(())
    }

    fn branching_region(&self, owner: Operation, region: Region) -> Result<()> {
        let ir = self.verifier.ir;
        ir.blocks(region).try_for_each(|block| self.ends_in_terminator(owner, block))?;
        let branching = Branching { region, dominators: Dominators::of(ir, region), outer: self.branching };
        let inside = Walk { branching: Some(&branching), ..*self };
        ir.blocks(region).flat_map(|block| ir.operations(block)).try_for_each(|inner| inside.operation(inner))
    }

    /// An op that we do not know may be one.
    fn ends_in_terminator(&self, owner: Operation, block: Block) -> Result<()> {
        let (verifier, ir) = (&self.verifier, self.verifier.ir);
        let Some(last) = ir.last(block) else {
            return Err(Error::new("empty block: expect at least a terminator").at(ir[owner].offset));
        };
        let may_end = definition(ir[last].name).is_none_or(|definition| definition.form.is_terminator);
        require!(verifier, last, may_end, "is no terminator, and ends a block with no terminator");
        Ok(())
    }

    #[inline(always)]
    fn own_rules(&self, operation: Operation) -> Result<()> {
        let (verifier, ir) = (&self.verifier, self.verifier.ir);
        if self.checks_saved_model {
            tf_saved_model::verify_attributes(verifier, operation)?;
        }
        if !ir.successors(operation).is_empty() {
            self.successors(operation)?;
        }
        let Some(Definition { form, operands, results, regions, parents, verify, .. }) = definition(ir[operation].name)
        else {
            return if ir.op_name(operation).starts_with("tf_") { self.is_no_stray(operation) } else { Ok(()) };
        };
        self.count(operation, *regions, ir.regions(operation).len(), "region")?;
        self.count(operation, *results, ir[operation].results.len(), "result")?;
        self.count(operation, *operands, ir.operands(operation).len(), "operand")?;
        if !parents.is_empty() && !ir.parent(operation).is_some_and(|parent| parents.contains(&ir[parent].name)) {
            let names = Vec::from_iter(parents.iter().map(|&parent| &ir[parent])).join(", ");
            let kind = if parents.len() > 1 { "to be one of " } else { "" };
            return Err(verifier.error(operation, format!("expects parent op {kind}'{names}'")));
        }
        let is_misplaced = form.is_terminator && ir.next(operation).is_some();
        require!(verifier, operation, !is_misplaced, "must be the last operation in the parent block");
        verify(verifier, operation)
    }

    /// For an op that is not in the table, which has all ops of these dialects.
    fn is_no_stray(&self, operation: Operation) -> Result<()> {
        let dialect = self.verifier.ir.op_name(operation).split_once('.').map_or("", |(dialect, _)| dialect);
        let is_stray = matches!(dialect, "tf_executor" | "tf_device" | "tf_saved_model");
        require!(self.verifier, operation, !is_stray, "is not in the {dialect} dialect");
        Ok(())
    }

    #[inline]
    fn count(&self, operation: Operation, wanted: Count, found: usize, noun: &str) -> Result<()> {
        match wanted {
            Count::Exactly(count) if found == count => Ok(()),
            Count::AtLeast(count) if found >= count => Ok(()),
            _ => Err(self.verifier.error(operation, miscount(wanted, found, noun))),
        }
    }

    fn successors(&self, operation: Operation) -> Result<()> {
        let (verifier, ir) = (&self.verifier, self.verifier.ir);
        let is_last = ir.next(operation).is_none();
        require!(verifier, operation, is_last, "with block successors must terminate its parent block");
        let region = ir.block_of(operation).and_then(|block| ir.region_of(block));
        for &successor in ir.successors(operation) {
            require!(
                verifier,
                operation,
                ir.region_of(successor) == region,
                "branches to a block of a different region"
            );
            let is_entry = region.and_then(|region| ir.first_block(region)) == Some(successor);
            require!(verifier, operation, !is_entry, "branches to the entry block, which may not have predecessors");
        }
        Ok(())
    }

    /// Whether `value` is a result from earlier in the block of `user`, or in the block around that. Nearly all are.
    #[inline(always)]
    fn is_made_earlier(&self, value: Value, user: Operation) -> bool {
        let ir = self.verifier.ir;
        let Some(producer) = ir.producer(value) else { return false };
        let follows = |later: Operation| ir.block_of(producer) == ir.block_of(later) && ir.is_before(producer, later);
        follows(user) || ir.parent(user).is_some_and(|parent| self.isolated != Some(parent) && follows(parent))
    }

    /// Checks that `value` is there whenever `user` runs.
    fn dominates(&self, value: Value, user: Operation, index: usize) -> Result<()> {
        let ir = self.verifier.ir;
        let (home, producer) = (ir.defining_block(value), ir.producer(value));
        let mut outer = user;
        let holds = loop {
            let Some((home, block)) = home.zip(ir.block_of(outer)) else { break false };
            if block == home {
                let is_graph = || {
                    ir.owner(block).is_some_and(|owner| {
                        super::traits(ir, owner).has_graph_regions
                            && ir.regions(owner).iter().any(|&region| ir.only_block(region) == Some(block))
                    })
                };
                break producer.is_none_or(|producer| ir.is_before(producer, outer)) || is_graph();
            } else if let Some(dominators) = self.dominators_of(home, block) {
                break dominators.dominates(home, block);
            }
            let Some(owner) = ir.owner(block) else { break false };
            require!(self.verifier, user, self.isolated != Some(owner), "using value defined outside the region");
            outer = owner;
        };
        if holds {
            Ok(())
        } else {
            Err(undominated(index, ir[user].offset, producer.map(|producer| ir[producer].offset)))
        }
    }

    /// Of the region that two different blocks are both in.
    #[inline]
    fn dominators_of(&self, a: Block, b: Block) -> Option<&Dominators> {
        let ir = self.verifier.ir;
        let holds_both = |region: Region| ir.region_of(a) == Some(region) && ir.region_of(b) == Some(region);
        let mut around = std::iter::successors(self.branching, |inner| inner.outer);
        around.find(|branching| holds_both(branching.region)).map(|branching| &branching.dominators)
    }
}

#[cold]
fn miscount(wanted: Count, found: usize, noun: &str) -> String {
    match wanted {
        Count::Exactly(0) => format!("requires zero {noun}s"),
        Count::Exactly(1) if noun == "operand" => "requires a single operand".to_owned(),
        Count::Exactly(1) => format!("requires one {noun}"),
        Count::Exactly(count) => format!("expected {count} {noun}s, but found {found}"),
        Count::AtLeast(count) => format!("expected {count} or more {noun}s, but found {found}"),
    }
}
