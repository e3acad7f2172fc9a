//! The places of erased entries, which new ones can take. A pipeline then needs about the memory
//! of its largest module, however many passes rebuild that.

use super::block::{BlockData, RegionData};
use super::{Block, Ir, Operation, Region};

/// Each list is taken from its end. The regions and the blocks are empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Vacancies {
    pub operations: Vec<Operation>,
    pub regions: Vec<Region>,
    pub blocks: Vec<Block>,
}

impl Ir {
    /// Lets new operations, regions and blocks have the ids of the erased ones. So whoever has kept an id,
    /// or has made an operation and not yet put it in a block, must not call this.
    pub fn reclaim_erased(&mut self) {
        self.vacancies.operations.clear();
        for operation in self.all_made().rev() {
            if self.is_erased(operation) {
                self.vacancies.operations.push(operation);
                let regions = std::mem::take(&mut self[operation].regions);
                regions.range().for_each(|index| self.reclaim_region(self.region_lists[index]));
            }
        }
        self.successors.retain(|&branch, _| self.operations[branch.index()].position.block.is_some());
    }

    /// What was only detached may still be the user of a value, by itself or by what it holds.
    fn is_erased(&self, operation: Operation) -> bool {
        let is_empty = |&region: &Region| self.blocks(region).all(|block| self.first(block).is_none());
        self.block_of(operation).is_none()
            && operation != self.root
            && self.operands(operation).is_empty()
            && self.regions(operation).iter().all(is_empty)
    }

    fn reclaim_region(&mut self, region: Region) {
        let mut next = self.first_block(region);
        while let Some(block) = next {
            next = self.next_block(block);
            self.blocks[block.index()] = BlockData::default();
            self.vacancies.blocks.push(block);
        }
        self.regions[region.index()] = RegionData::default();
        self.vacancies.regions.push(region);
    }
}
