//! Where operations stand: their order in a block, and their nesting.

use super::{Block, Ir, NewOperation, Operation, Region};

/// Where to put an operation.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Before(Operation),
    After(Operation),
    Start(Block),
    End(Block),
}

/// Positions are packed in an array of their own, so that a step along a block, or asking where another operation
/// stands, seldom has to wait for memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(4))]
pub(super) struct Position {
    pub block: Option<Block>,
    previous: Option<Operation>,
    next: Option<Operation>,
    /// Grows along the block, with gaps, so that two operations compare in constant time.
    rank: u64,
}

/// The gap after the last operation of a block.
const STRIDE: u64 = 1 << 24;

impl Ir {
    #[inline]
    pub fn block_of(&self, operation: Operation) -> Option<Block> {
        self.positions[operation.index()].block
    }

    /// The operation whose region this one is in.
    #[inline]
    pub fn parent(&self, operation: Operation) -> Option<Operation> {
        self.owner(self.block_of(operation)?)
    }

    /// The operation itself, then those around it.
    pub fn ancestors(&self, operation: Operation) -> impl Iterator<Item = Operation> {
        std::iter::successors(Some(operation), |&inner| self.parent(inner))
    }

    /// The operation of `block` that is `operation` or holds it.
    pub fn ancestor_in(&self, block: Block, operation: Operation) -> Option<Operation> {
        self.ancestors(operation).find(|&outer| self.block_of(outer) == Some(block))
    }

    #[inline]
    pub fn next(&self, operation: Operation) -> Option<Operation> {
        self.positions[operation.index()].next
    }

    #[inline]
    pub fn previous(&self, operation: Operation) -> Option<Operation> {
        self.positions[operation.index()].previous
    }

    #[inline]
    pub fn first(&self, block: Block) -> Option<Operation> {
        self.blocks[block.index()].first
    }

    #[inline]
    pub fn last(&self, block: Block) -> Option<Operation> {
        self.blocks[block.index()].last
    }

    /// Sorts the operations of one block in their order. It holds until the block is next changed.
    #[inline]
    pub fn rank(&self, operation: Operation) -> u64 {
        self.positions[operation.index()].rank
    }

    /// Both must be in one block.
    #[inline]
    pub fn is_before(&self, a: Operation, b: Operation) -> bool {
        self.rank(a) < self.rank(b)
    }

    #[inline]
    pub fn operations(&self, block: Block) -> impl Iterator<Item = Operation> + Clone {
        std::iter::successors(self.first(block), |&operation| self.next(operation))
    }

    /// The operations of [`Self::entry_block`]; none if there is no such block.
    #[inline]
    pub fn body(&self, operation: Operation) -> impl Iterator<Item = Operation> + Clone {
        let first = self.entry_block(operation).and_then(|block| self.first(block));
        std::iter::successors(first, |&operation| self.next(operation))
    }

    /// [`Self::body`] without its last operation.
    pub fn body_before_terminator(&self, operation: Operation) -> impl Iterator<Item = Operation> + Clone {
        self.body(operation).filter(|&inner| self.next(inner).is_some())
    }

    /// The last operation of [`Self::body`].
    #[inline]
    pub fn terminator(&self, operation: Operation) -> Option<Operation> {
        self.last(self.entry_block(operation)?)
    }

    /// The operations in all blocks of all regions of this one.
    pub fn children(&self, operation: Operation) -> impl Iterator<Item = Operation> {
        let blocks = self.regions(operation).iter().flat_map(|&region| self.blocks(region));
        blocks.flat_map(|block| self.operations(block))
    }

    /// Visits the operation and all inside it, each before those that it holds.
    #[inline]
    pub fn walk(&self, operation: Operation, visit: &mut impl FnMut(Operation)) {
        visit(operation);
        for &region in self.regions(operation) {
            self.walk_region(region, visit);
        }
    }

    fn walk_region(&self, region: Region, visit: &mut impl FnMut(Operation)) {
        for block in self.blocks(region) {
            for inner in self.operations(block) {
                self.walk(inner, visit);
            }
        }
    }

    /// The operations inside this one, each before those that it holds.
    pub fn outermost_first(&self, outer: Operation) -> Vec<Operation> {
        let mut found = Vec::new();
        for child in self.children(outer) {
            self.walk(child, &mut |operation| found.push(operation));
        }
        found
    }

    /// The operations inside this one that `wanted` takes, each after those that it holds. That is
    /// the order in which to rewrite them.
    pub fn innermost_first(&self, outer: Operation, wanted: impl Fn(Operation) -> bool) -> Vec<Operation> {
        fn gather(ir: &Ir, region: Region, wanted: &impl Fn(Operation) -> bool, found: &mut Vec<Operation>) {
            for block in ir.blocks(region) {
                for operation in ir.operations(block) {
                    for &inner in ir.regions(operation) {
                        gather(ir, inner, wanted, found);
                    }
                    if wanted(operation) {
                        found.push(operation);
                    }
                }
            }
        }
        let mut found = Vec::new();
        for &region in self.regions(outer) {
            gather(self, region, &wanted, &mut found);
        }
        found
    }

    /// Makes an operation at `place`.
    pub fn create(&mut self, place: Place, new: NewOperation) -> Operation {
        let operation = self.add_operation(new);
        self.put(place, operation);
        operation
    }

    /// Puts an operation that is in no block at the end of `block`.
    #[inline]
    pub fn append(&mut self, block: Block, operation: Operation) {
        let data = &mut self.blocks[block.index()];
        let previous = data.last.replace(operation);
        let mut rank = STRIDE;
        match previous {
            Some(previous) => {
                let before = &mut self.positions[previous.index()];
                before.next = Some(operation);
                rank += before.rank;
            }
            None => data.first = Some(operation),
        }
        self.positions[operation.index()] = Position { block: Some(block), previous, next: None, rank };
    }

    /// Inserts the operation, or moves it if it is in a block already. `place` must not name it.
    pub fn put(&mut self, place: Place, operation: Operation) {
        self.detach(operation);
        let block_of = |anchor| self.block_of(anchor).expect("the place is in a block");
        let (block, previous, next) = match place {
            Place::Before(anchor) => (block_of(anchor), self.previous(anchor), Some(anchor)),
            Place::After(anchor) => (block_of(anchor), Some(anchor), self.next(anchor)),
            Place::Start(block) => (block, None, self.first(block)),
            Place::End(block) => (block, self.last(block), None),
        };
        let Some(next) = next else { return self.append(block, operation) };
        self.positions[next.index()].previous = Some(operation);
        match previous {
            Some(previous) => self.positions[previous.index()].next = Some(operation),
            None => self.blocks[block.index()].first = Some(operation),
        }
        self.positions[operation.index()] = Position { block: Some(block), previous, next: Some(next), rank: 0 };
        self.rank_from(operation, previous.map_or(0, |previous| self.rank(previous)));
    }

    /// Ranks `first`, which is new, above `floor`. Where there is no gap, it spreads the shortest run of
    /// n operations that has more than n² ranks to itself, which costs log n on average (Dietz and Sleator).
    fn rank_from(&mut self, first: Operation, floor: u64) {
        let (mut count, mut bound) = (1, self.next(first));
        let step = loop {
            match bound {
                Some(later) if self.rank(later) - floor <= count * count => bound = self.next(later),
                Some(later) => break (self.rank(later) - floor) / (count + 1),
                None => break STRIDE,
            }
            count += 1;
        };
        let mut next = Some(first);
        for place in 1..=count {
            let operation = next.expect("they were counted");
            self.positions[operation.index()].rank = floor + place * step;
            next = self.next(operation);
        }
    }

    /// Takes the operation out of its block, if it is in one. It keeps its operands and its uses.
    #[inline]
    pub fn detach(&mut self, operation: Operation) {
        let Position { block, previous, next, .. } = std::mem::take(&mut self.positions[operation.index()]);
        let Some(block) = block else { return };
        match previous {
            Some(previous) => self.positions[previous.index()].next = next,
            None => self.blocks[block.index()].first = next,
        }
        match next {
            Some(next) => self.positions[next.index()].previous = previous,
            None => self.blocks[block.index()].last = previous,
        }
    }

    /// Removes the operation with all that it holds. Whatever uses its results must be erased or
    /// rewired before the IR is next verified.
    pub fn erase(&mut self, operation: Operation) {
        self.detach(operation);
        self.set_operands(operation, &[]);
        for index in 0..self.regions(operation).len() {
            let mut next = self.first_block(self.regions(operation)[index]);
            while let Some(block) = next {
                while let Some(inner) = self.last(block) {
                    self.erase(inner);
                }
                next = self.next_block(block);
            }
        }
    }

    /// Puts a new operation in the place of `old`, and gives it the uses of `old`'s results.
    pub fn replace(&mut self, old: Operation, new: NewOperation) -> Operation {
        let replacement = self.create(Place::Before(old), new);
        self.replace_results(old, self[replacement].results.iter());
        self.erase(old);
        replacement
    }
}
