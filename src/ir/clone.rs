//! Copies of operations and regions.

use foldhash::HashMap;

use super::{Block, Ir, NewOperation, Operation, Region, Value};

/// What stands for each value and block in a copy. Those that it lacks stand for themselves.
#[derive(Clone, Debug, Default)]
pub struct Mapping {
    pub values: HashMap<Value, Value>,
    blocks: HashMap<Block, Block>,
}

impl Mapping {
    pub fn value(&self, old: Value) -> Value {
        self.values.get(&old).copied().unwrap_or(old)
    }
}

impl Ir {
    /// A copy that is in no block. `mapping` gives its operands, and learns its values.
    pub fn clone_operation(&mut self, original: Operation, mapping: &mut Mapping) -> Operation {
        let regions = self.regions(original).to_vec();
        let regions = &Vec::from_iter(regions.into_iter().map(|region| self.clone_region(region, mapping)));
        let operands = &Vec::from_iter(self.operands(original).iter().map(|&operand| mapping.value(operand)));
        let result_types = &self.result_types(original).to_vec();
        let copy = self.add_operation(NewOperation { operands, result_types, regions, ..self.like(original) });
        mapping.values.extend(self[original].results.iter().zip(self[copy].results.iter()));
        let successors = self.successors(original).iter().map(|block| *mapping.blocks.get(block).unwrap_or(block));
        let successors: Vec<Block> = successors.collect();
        if !successors.is_empty() {
            self.set_successors(copy, &successors);
        }
        copy
    }

    /// A copy that belongs to no operation. An argument that `mapping` has already is left out of it.
    pub fn clone_region(&mut self, original: Region, mapping: &mut Mapping) -> Region {
        let (region, blocks) = (self.add_region(), Vec::from_iter(self.blocks(original)));
        for &old in &blocks {
            let new = self.add_block();
            self.append_block(region, new);
            mapping.blocks.insert(old, new);
            for argument in self.arguments(old).to_vec() {
                let (ty, loc) = (self.type_of(argument), self.location_of(argument));
                mapping.values.entry(argument).or_insert_with(|| self.add_argument(new, ty, loc));
            }
        }
        for old in &blocks {
            for operation in Vec::from_iter(self.operations(*old)) {
                let copy = self.clone_operation(operation, mapping);
                self.append(mapping.blocks[old], copy);
            }
        }
        if blocks.len() > 1 {
            self.map_forward_uses(region, mapping);
        }
        region
    }

    /// A block may use what a later one defines, which had no copy yet when the use was copied.
    fn map_forward_uses(&mut self, region: Region, mapping: &Mapping) {
        let mut copies = Vec::new();
        for outer in self.blocks(region).flat_map(|block| self.operations(block)) {
            self.walk(outer, &mut |copy| copies.push(copy));
        }
        for copy in copies {
            let operands = Vec::from_iter(self.operands(copy).iter().map(|&operand| mapping.value(operand)));
            self.set_operands(copy, &operands);
        }
    }
}
