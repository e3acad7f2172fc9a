//! Regions, blocks and their arguments.

use std::io;

use foldhash::HashMap;

use super::Printer;
use crate::ir::{Attribute, Block, Region, Value};

impl Printer<'_> {
    /// A region in a custom form, which shows the arguments of the first block elsewhere.
    pub fn region(&mut self, region: Region) -> io::Result<()> {
        self.blocks(region, false)
    }

    pub(super) fn generic_region(&mut self, region: Region) -> io::Result<()> {
        let ir = self.ir;
        let needs_label = |entry| !ir.arguments(entry).is_empty() || ir.first(entry).is_none();
        self.blocks(region, ir.first_block(region).is_some_and(needs_label))
    }

    fn blocks(&mut self, region: Region, labels_entry: bool) -> io::Result<()> {
        let (ir, predecessors) = (self.ir, self.predecessors(region));
        self.put("{");
        for (index, block) in ir.blocks(region).enumerate() {
            if index > 0 || labels_entry {
                self.block_head(block)?;
            }
            if index > 0 {
                self.predecessors_comment(predecessors.get(&block).map_or(&[], Vec::as_slice));
            }
            self.indent += 2;
            for operation in ir.operations(block) {
                self.newline();
                self.operation(operation)?;
            }
            self.indent -= 2;
        }
        self.newline();
        self.put("}");
        Ok(())
    }

    fn block_head(&mut self, block: Block) -> io::Result<()> {
        self.newline();
        self.label(block);
        if let arguments @ [_, ..] = self.ir.arguments(block) {
            self.put("(");
            self.try_comma_separated(arguments, |printer, &value| printer.argument(value, Attribute::default()))?;
            self.put(")");
        }
        self.put(":");
        Ok(())
    }

    /// For each block, those that branch to it, in order.
    fn predecessors(&self, region: Region) -> HashMap<Block, Vec<Block>> {
        let mut predecessors: HashMap<Block, Vec<Block>> = HashMap::default();
        for block in self.ir.blocks(region) {
            for &successor in self.ir.last(block).map_or(&[][..], |last| self.ir.successors(last)) {
                predecessors.entry(successor).or_default().push(block);
            }
        }
        predecessors
    }

    fn predecessors_comment(&mut self, predecessors: &[Block]) {
        match predecessors.len() {
            0 => self.put("  // no predecessors"),
            1 => self.put("  // pred: "),
            count => self.put(format!("  // {count} preds: ")),
        }
        self.comma_separated(predecessors.iter().copied(), Self::label);
    }

    pub fn label(&mut self, block: Block) {
        self.put("^bb");
        self.number(self.names.block_number(block));
    }

    /// `%name: type {attrs} loc(...)`
    pub fn argument(&mut self, value: Value, attrs: Attribute) -> io::Result<()> {
        self.value(value);
        self.put(": ");
        self.ty(self.ir.type_of(value));
        self.optional_dictionary(attrs)?;
        self.trailing_location(self.ir.location_of(value), false)
    }
}
