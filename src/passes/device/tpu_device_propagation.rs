//! `tf-tpu-device-propagation`: an operation that only passes tensors on goes to the TPU that has them.

use foldhash::HashMap;

use crate::base::error::Result;
use crate::dialect::func::Head;
use crate::dialect::tf::{IDENTITY, IDENTITY_N};
use crate::dialect::tf_executor::{
    ENTER, EXIT, ISLAND, LOOP_COND, MERGE, SINK, SOURCE, SWITCH, end_of, only_graph, wrapped,
};
use crate::ir::{Attribute, Ir, Operation, Type, Value};
use crate::ops::device::Device;
use crate::passes::functions::for_each_function;
use crate::passes::pass::Pass;

pub const PASS: Pass = Pass {
    name: "tf-tpu-device-propagation",
    summary: "Give identities, control flow and results the TPU device of their operands",
    options: &[],
    run: |ir, _| for_each_function(ir, plan, apply),
};

/// The attribute of a function's arguments and results.
const BOUNDARY_KEY: &str = "tf.device";

#[derive(Default)]
struct Placement {
    operations: Vec<(Operation, Attribute)>,
    /// By position.
    results: Vec<(usize, Attribute)>,
}

fn plan(ir: &Ir, function: Operation) -> Result<Placement> {
    let is_returned = |&graph: &Operation| ir[graph].results.are(ir.operands(end_of(ir, function)));
    let Some(graph) = only_graph(ir, function).filter(is_returned) else { return Ok(Placement::default()) };
    let (head, mut flow) = (
        Head::of(ir, function),
        Flow { ir, devices: HashMap::default(), fresh: Vec::new(), waiting: HashMap::default() },
    );
    for (&argument, &(_, dict)) in ir.entry_arguments(function).iter().zip(&head.inputs) {
        if let Some(device) = ir.lookup(dict, BOUNDARY_KEY).filter(|&device| is_tpu(ir, device)) {
            flow.know(argument, device);
        }
    }
    for item in ir.body_before_terminator(graph) {
        flow.add(item);
    }
    let operations = flow.spread();
    let is_open = |position: &usize| {
        ir.lookup(head.results[*position].1, BOUNDARY_KEY).and_then(|own| ir.text(own)).is_none_or(str::is_empty)
    };
    let device_of = |position: usize| Some((position, *flow.devices.get(&ir.operands(end_of(ir, graph))[position])?));
    Ok(Placement { operations, results: (0..head.results.len()).filter(is_open).filter_map(device_of).collect() })
}

fn apply(ir: &mut Ir, function: Operation, placement: Placement) -> Result<()> {
    for (operation, device) in placement.operations {
        ir.set_attr(operation, "device", device);
    }
    if !placement.results.is_empty() {
        let mut head = Head::of(ir, function);
        for (position, device) in placement.results {
            head.results[position].1 = ir.with_entry(head.results[position].1, BOUNDARY_KEY, device);
        }
        head.apply(ir, function);
    }
    Ok(())
}

fn is_tpu(ir: &Ir, device: Attribute) -> bool {
    ir.text(device).and_then(Device::parse).is_some_and(|device| device.kind == Some("TPU"))
}

/// The other half of a NextIteration.
fn partner(ir: &Ir, half: Operation) -> Option<Operation> {
    match ir[half].name {
        SOURCE => ir.only_user(ir[half].results.at(1)),
        SINK => ir.producer(ir.operands(half)[0]),
        _ => None,
    }
}

/// Devices on their way along the edges of one graph. Each edge is followed once.
struct Flow<'a> {
    ir: &'a Ir,
    devices: HashMap<Value, Attribute>,
    /// The values whose users have not heard of their device yet.
    fresh: Vec<Value>,
    /// For each operation that may get a device: its item in the graph, and how many of its inputs have none.
    waiting: HashMap<Operation, (Operation, usize)>,
}

impl Flow<'_> {
    fn know(&mut self, value: Value, device: Attribute) {
        self.devices.insert(value, device);
        self.fresh.push(value);
    }

    fn know_results(&mut self, item: Operation, device: Attribute) {
        let ir = self.ir;
        for result in ir[item].results.iter().filter(|&result| is_tensor(ir, result)) {
            self.know(result, device);
        }
    }

    /// The operands that decide. A loop's predicate is on no TPU, and does not count.
    fn inputs(&self, operation: Operation) -> impl Iterator<Item = Value> {
        let ir = self.ir;
        let is_predicate = move |value| {
            ir[operation].name == SWITCH && ir.producer(value).is_some_and(|from| ir[from].name == LOOP_COND)
        };
        ir.operands(operation).iter().copied().filter(move |&value| is_tensor(ir, value) && !is_predicate(value))
    }

    fn add(&mut self, item: Operation) {
        let ir = self.ir;
        let operation = match ir[item].name {
            ISLAND if let Some(inner) = wrapped(ir, item) => inner,
            SOURCE | SINK
                if partner(ir, item)
                    .is_some_and(|other| ir.text_attr(other, "device") == ir.text_attr(item, "device")) =>
            {
                item
            }
            ENTER | EXIT | MERGE | SWITCH => item,
            _ => return,
        };
        let passes_on = operation == item
            || matches!(ir[operation].name, IDENTITY | IDENTITY_N)
            || ir.op_name(operation) == "tf.Shape";
        match ir.attr(operation, "device").filter(|&device| ir.text(device).is_some_and(|name| !name.is_empty())) {
            Some(device) if is_tpu(ir, device) => self.know_results(item, device),
            None if passes_on => {
                self.waiting.insert(operation, (item, self.inputs(operation).count()));
            }
            _ => {}
        }
    }

    /// Returns the operations that get a device: those whose inputs all have the same.
    fn spread(&mut self) -> Vec<(Operation, Attribute)> {
        let (ir, mut placed) = (self.ir, Vec::new());
        while let Some(value) = self.fresh.pop() {
            let device = self.devices[&value];
            for user in ir.users(value) {
                let Some((item, missing)) = self.waiting.get_mut(&user) else { continue };
                *missing -= 1;
                let item = *item;
                if *missing == 0 && self.inputs(user).all(|input| self.devices[&input] == device) {
                    let source = partner(ir, user);
                    placed.extend([user].into_iter().chain(source).map(|operation| (operation, device)));
                    self.know_results(source.unwrap_or(item), device);
                }
            }
        }
        placed
    }
}

fn is_tensor(ir: &Ir, value: Value) -> bool {
    !matches!(ir.type_of(value), Type::CONTROL | Type::TOKEN)
}
