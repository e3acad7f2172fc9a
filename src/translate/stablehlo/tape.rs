//! The primitives of a traced run, as they came.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use crate::primitives::open_batch::{BATCH, LARGEST_FIXED, NEEDS_FIXED, is_open};
use crate::primitives::{Array, Outcome, Padding, Primitive, Recorder, RegionId, Type, Value};

#[derive(Clone)]
pub enum Operand {
    Known(Array),
    Traced(usize),
}

pub enum Action {
    Primitive(Primitive),
    Branch(Vec<RegionId>),
    /// The condition and the body.
    Repeat([RegionId; 2]),
}

pub struct Step {
    pub action: Action,
    pub operands: Vec<Operand>,
    pub results: Range<usize>,
    pub node: Rc<str>,
}

#[derive(Default)]
pub struct Region {
    pub arguments: Range<usize>,
    pub steps: Vec<Step>,
    pub results: Vec<Operand>,
}

#[derive(Default)]
pub struct Program {
    /// Of each traced value.
    pub types: Vec<Type>,
    /// The first is the function's body.
    pub regions: Vec<Region>,
    pub shardings: HashMap<usize, Vec<u8>>,
    /// The regions that are being written, the innermost last.
    open: Vec<usize>,
    node: Rc<str>,
    has_open_batch: bool,
}

#[derive(Default)]
pub struct Tape(RefCell<Program>);

impl Tape {
    pub(super) fn take(&self) -> Program {
        self.0.take()
    }
}

/// The values are real, and none has failed.
pub(super) fn operands(values: &[Value]) -> Vec<Operand> {
    let operand = |value: &Value| match value {
        Value::Known(array) => Some(Operand::Known(array.clone())),
        Value::Traced(traced) => Some(Operand::Traced(traced.id)),
        Value::Complex(_) | Value::Failed(_) => None,
    };
    values.iter().filter_map(operand).collect()
}

impl Program {
    fn add_values(&mut self, types: &[Type]) -> Range<usize> {
        self.has_open_batch |= types.iter().flat_map(|ty| &ty.dims).any(|&size| is_open(size));
        self.types.extend_from_slice(types);
        self.types.len() - types.len()..self.types.len()
    }

    fn add_step(&mut self, action: Action, values: &[Value], types: &[Type]) -> Vec<usize> {
        let results = self.add_values(types);
        let step = Step { action, operands: operands(values), results: results.clone(), node: self.node.clone() };
        self.regions[*self.open.last().expect("a region is open")].steps.push(step);
        results.collect()
    }
}

/// Whether the primitive is right for a batch of any size, and not just for the number that stands for one.
fn holds_for_any_batch(primitive: &Primitive, operands: &[Value], result: &Type) -> bool {
    let is_open_at = |axis: usize| is_open(operands[0].size(axis));
    let keeps_batch_whole = match primitive {
        Primitive::Slice { axis, .. } => !is_open_at(*axis),
        Primitive::Pad(paddings) => paddings
            .iter()
            .enumerate()
            .all(|(axis, padding)| *padding == Padding::default() || !is_open(result.dims[axis])),
        Primitive::Scan(_) => !is_open_at(operands[0].last()),
        Primitive::Pool(..) | Primitive::Convolution(_) => !(1..operands[0].rank()).any(is_open_at),
        _ => true,
    };
    let is_near_batch = |&number: &i64| {
        number.unsigned_abs() > LARGEST_FIXED as u64
            && number.unsigned_abs() < 1 << 56
            && (number.unsigned_abs() + (1 << 16)) % (BATCH as u64) < 1 << 17
    };
    let holds_batch = |value: &Value| {
        value.is_int()
            && value
                .array()
                .is_ok_and(|known| known.without_repeats().elements().is_ok_and(|all| all.iter().any(is_near_batch)))
    };
    let mut sizes = operands.iter().flat_map(Value::dims).chain(&result.dims);
    keeps_batch_whole && sizes.all(|&size| size < LARGEST_FIXED || is_open(size)) && !operands.iter().any(holds_batch)
}

impl Recorder for Tape {
    fn record(&self, primitive: &Primitive, operands: &[Value], result: &Type) -> Outcome<usize> {
        let mut program = self.0.borrow_mut();
        if operands.iter().map(Value::dtype).chain([result.dtype]).any(|dtype| dtype.number().is_none()) {
            return Err("StableHLO has no strings".to_owned());
        }
        if program.has_open_batch && !holds_for_any_batch(primitive, operands, result) {
            return Err(NEEDS_FIXED.to_owned());
        }
        if !program.has_open_batch && result.dims.iter().any(|&size| is_open(size)) {
            return Err(format!("the shape {:?} is too large", result.dims));
        }
        Ok(program.add_step(Action::Primitive(primitive.clone()), operands, std::slice::from_ref(result))[0])
    }

    fn enter_node(&self, name: &str) {
        self.0.borrow_mut().node = name.into();
    }

    fn shard(&self, value: &Value, sharding: &[u8]) {
        if let Value::Traced(traced) = value {
            self.0.borrow_mut().shardings.entry(traced.id).or_insert_with(|| sharding.to_vec());
        }
    }

    fn begin_region(&self, arguments: &[Type]) -> Vec<usize> {
        let program = &mut *self.0.borrow_mut();
        let arguments = program.add_values(arguments);
        program.open.push(program.regions.len());
        program.regions.push(Region { arguments: arguments.clone(), ..Region::default() });
        arguments.collect()
    }

    fn leave_region(&self, results: &[Value]) -> RegionId {
        let program = &mut *self.0.borrow_mut();
        let region = program.open.pop().expect("a region is open");
        program.regions[region].results = operands(results);
        RegionId(region)
    }

    fn resume_region(&self, region: RegionId) {
        self.0.borrow_mut().open.push(region.0);
    }

    fn branch(&self, index: &Value, regions: &[RegionId], results: &[Type]) -> Vec<usize> {
        self.0.borrow_mut().add_step(Action::Branch(regions.to_vec()), std::slice::from_ref(index), results)
    }

    fn repeat(&self, initial: &[Value], condition: RegionId, body: RegionId) -> Vec<usize> {
        self.0.borrow_mut().add_step(
            Action::Repeat([condition, body]),
            initial,
            &Vec::from_iter(initial.iter().map(Value::ty)),
        )
    }
}
