//! The rules of `func` and `tf_executor`, checked once on parsed MLIR so that later stages can
//! index freely. The messages keep the phrases that TensorFlow's tests look for.

use foldhash::{HashMap, HashSet};

use crate::base::error::{Error, Result, nearest, quoted};
use crate::ir::{AttrData, Module, Op, OpKind, Type, TypeData, Value};
use crate::syntax::type_text;

/// Errors carry the op's byte offset.
pub fn verify(module: &Module) -> Result<()> {
    let mut verifier = Verifier { module, functions: HashSet::default() };
    for function in module.functions() {
        if !verifier.functions.insert(module.function_name(function)) {
            let name = quoted(module.function_name(function));
            return Err(Error::new(format!("redefinition of symbol named {name}")).at(module[function].offset));
        }
    }
    verifier.op(module.root, None)
}

struct Verifier<'a> {
    module: &'a Module,
    functions: HashSet<&'a str>,
}

/// Returns early with an error about `op`.
macro_rules! require {
    ($verifier:ident, $op:expr, $holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err($verifier.error($op, format!($($message)*)));
        }
    };
}

impl Verifier<'_> {
    #[cold]
    fn error(&self, op: Op, message: String) -> Error {
        let data = &self.module[op];
        Error::new(format!("{} op {message}", quoted(&self.module[data.name]))).at(data.offset)
    }

    fn op(&self, op: Op, parent: Option<Op>) -> Result<()> {
        let (module, kind) = (self.module, self.module[op].kind());
        self.placement(op, parent)?;
        if let Some(inner) = module.wrapped_without_region(op) {
            self.op(inner, Some(op))?;
            return self.wrapping_island(op, inner);
        }
        let has_region = matches!(kind, OpKind::Module | OpKind::Func | OpKind::Graph | OpKind::Island);
        let regions = module.regions(op);
        require!(
            self,
            op,
            kind == OpKind::Other || regions.len() == usize::from(has_region),
            "requires {} regions",
            usize::from(has_region)
        );
        let takes_arguments = matches!(kind, OpKind::Func | OpKind::Other);
        require!(
            self,
            op,
            takes_arguments || regions.iter().all(|region| region.arguments.is_empty()),
            "expects body without any arguments"
        );
        for region in regions {
            module.region_ops(region).iter().try_for_each(|&inner| self.op(inner, Some(op)))?;
        }
        match kind {
            OpKind::Module | OpKind::Return | OpKind::Yield => Ok(()),
            OpKind::Func => self.function(op),
            OpKind::Call | OpKind::Constant | OpKind::Other => self.plain_op(op),
            OpKind::Graph => self.graph(op),
            OpKind::Island => self.island(op),
            OpKind::Fetch => self.controls_last(op),
            OpKind::Switch | OpKind::SwitchN | OpKind::Merge | OpKind::Enter | OpKind::Exit | OpKind::LoopCond => {
                self.flow_op(op)
            }
            OpKind::Source | OpKind::Sink | OpKind::ControlTrigger => self.flow_op(op),
        }
    }

    fn placement(&self, op: Op, parent: Option<Op>) -> Result<()> {
        let Some(parent) = parent else { return Ok(()) };
        let (kind, parent_kind) = (self.module[op].kind(), self.module[parent].kind());
        if parent_kind == OpKind::Graph {
            require!(self, op, kind.is_executor(), "unallowed inside a tf_executor.graph region");
            require!(self, op, kind != OpKind::Graph, "unallowed directly inside another tf_executor.graph");
        }
        let home = match kind {
            OpKind::Return => OpKind::Func,
            OpKind::Yield => OpKind::Island,
            OpKind::Func | OpKind::Module => OpKind::Module,
            _ if kind.is_executor() && kind != OpKind::Graph => OpKind::Graph,
            _ => return Ok(()),
        };
        require!(self, op, parent_kind == home, "expects parent op '{}'", &self.module[home.symbol()]);
        let is_terminator = matches!(kind, OpKind::Return | OpKind::Yield | OpKind::Fetch);
        require!(
            self,
            op,
            !is_terminator || self.module.body(parent).last() == Some(&op),
            "must be the last operation in the parent block"
        );
        require!(self, op, !is_terminator || self.module[op].results.is_empty(), "requires zero results");
        Ok(())
    }

    /// The op's terminator, which must be of this kind.
    fn terminator(&self, op: Op, kind: OpKind) -> Result<Op> {
        let Some(&last) = self.module.body(op).last() else {
            return Err(self.error(op, "expects a non-empty body".into()));
        };
        let name = || &self.module[self.module[op].name];
        let wanted = || self.module[kind.symbol()].rsplit('.').next().unwrap_or_default();
        require!(self, last, self.module[last].kind() == kind, "invalid {} terminator, {} expected", name(), wanted());
        Ok(last)
    }

    /// Checks that `terminator` passes on values of exactly the types that `owner` promises.
    fn same_types(&self, terminator: Op, values: &[Value], promised: &[Type], owner: &str) -> Result<()> {
        let (module, len) = (self.module, values.len());
        require!(self, terminator, len == promised.len(), "has {len} operands, but {owner} returns {}", promised.len());
        for (index, (&value, &ty)) in values.iter().zip(promised).enumerate() {
            let actual = module.type_of(value);
            let types = || format!("{} vs {}", type_text(module, actual), type_text(module, ty));
            require!(self, terminator, actual == ty, "operand #{index} type mismatch {owner} results: {}", types());
            require!(self, terminator, ty != Type::CONTROL, "unexpected control type for operand #{index}");
        }
        Ok(())
    }

    fn function(&self, op: Op) -> Result<()> {
        let module = self.module;
        let Some(signature) = module.signature(op) else {
            return Err(self.error(op, "requires attributes 'sym_name' and 'function_type'".into()));
        };
        self.defined(op, "tf.gradient")?;
        if module.body(op).is_empty() {
            return Ok(());
        }
        let arguments = module.types_of(module.regions(op)[0].arguments);
        require!(
            self,
            op,
            arguments.iter().eq(signature.inputs.iter().map(|(ty, _)| ty)),
            "entry block arguments must match the function signature"
        );
        let terminator = self.terminator(op, OpKind::Return)?;
        let results: Vec<Type> = signature.results.iter().map(|&(ty, _)| ty).collect();
        self.same_types(terminator, module.operands(terminator), &results, "function")
    }

    fn plain_op(&self, op: Op) -> Result<()> {
        let data = &self.module[op];
        let callees: &[&str] = match &self.module[data.name] {
            "func.call" => &["callee"],
            "tf.LegacyCall" | "tf.PartitionedCall" | "tf.StatefulPartitionedCall" => &["f"],
            "tf.If" => &["then_branch", "else_branch"],
            "tf.While" => &["cond", "body"],
            "tf.Case" => &["branches"],
            name if name.starts_with("tf_executor.") => {
                return Err(self.error(op, "is not in the tf_executor dialect".into()));
            }
            _ => &[],
        };
        for key in callees {
            require!(self, op, self.module.attr(op, key).is_some(), "requires attribute '{key}'");
            self.defined(op, key)?;
        }
        Ok(())
    }

    /// Checks that the functions which attribute `key` names exist.
    fn defined(&self, op: Op, key: &str) -> Result<()> {
        let Some(attr) = self.module.attr(op, key) else { return Ok(()) };
        for &item in self.module.items(attr).unwrap_or(&[attr]) {
            let name = match self.module[item] {
                AttrData::Func(name, _) => Some(&self.module[name]),
                AttrData::Placeholder(_) => continue,
                _ => self.module.referenced(item),
            };
            let Some(name) = name else {
                return Err(self.error(op, format!("attribute '{key}' must name a function, as @name")));
            };
            if !self.functions.contains(name) {
                let message = format!("'{key}' attribute refers to an undefined function: {}", quoted(name));
                return Err(self.error(op, message).with_hint(nearest(name, self.functions.iter().copied())));
            }
        }
        Ok(())
    }

    fn graph(&self, op: Op) -> Result<()> {
        let module = self.module;
        require!(self, op, module.operands(op).is_empty(), "requires zero operands");
        let fetch = self.terminator(op, OpKind::Fetch)?;
        self.same_types(fetch, module.split_operands(fetch).0, module.types_of(module[op].results), "graph")?;
        let of_kind = |kind| module.body(op).iter().copied().filter(move |&inner| module[inner].kind() == kind);
        let mut unpaired: HashMap<Value, Op> =
            of_kind(OpKind::Source).map(|source| (module[source].results.at(1), source)).collect();
        for sink in of_kind(OpKind::Sink) {
            let Some(source) = unpaired.remove(&module.operands(sink)[0]) else {
                return Err(self.error(
                    sink,
                    "expects a token produced by a tf_executor.NextIteration.Source op, which has a single user".into(),
                ));
            };
            let types = [module.operands(sink)[1], module[source].results.at(0)].map(|value| module.type_of(value));
            let [input, output] = types.map(|ty| move || type_text(module, ty));
            require!(
                self,
                sink,
                types[0] == types[1],
                "input type {} mismatch the tf_executor.NextIteration.Source output type: {}",
                input(),
                output()
            );
        }
        unpaired
            .into_values()
            .min()
            .map_or(Ok(()), |source| Err(self.error(source, "expects a single user for produced token".into())))
    }

    /// Its operands and its results are right by the way that it is parsed.
    fn wrapping_island(&self, op: Op, inner: Op) -> Result<()> {
        let is_terminator = self.module[inner].kind() == OpKind::Yield;
        require!(self, inner, !is_terminator, "must be the last operation in the parent block");
        let control = self.module.types_of(self.module[inner].results).iter().position(|&ty| ty == Type::CONTROL);
        require!(self, op, control.is_none(), "unexpected control type for operand #{}", control.unwrap_or(0));
        Ok(())
    }

    fn island(&self, op: Op) -> Result<()> {
        let module = self.module;
        require!(
            self,
            op,
            module.operands(op).iter().all(|&operand| module.is_control(operand)),
            "takes control operands only"
        );
        let [outputs @ .., Type::CONTROL] = module.types_of(module[op].results) else {
            return Err(self.error(op, "must have a control as its last result".into()));
        };
        let terminator = self.terminator(op, OpKind::Yield)?;
        self.same_types(terminator, module.operands(terminator), outputs, "island")
    }

    fn controls_last(&self, op: Op) -> Result<()> {
        let (data, controls) = self.module.split_operands(op);
        let stray = controls.iter().position(|&operand| !self.module.is_control(operand));
        require!(
            self,
            op,
            stray.is_none(),
            "found non-control operand #{} after control operand",
            data.len() + stray.unwrap_or(0)
        );
        Ok(())
    }

    /// The ops that route tensors between islands.
    fn flow_op(&self, op: Op) -> Result<()> {
        self.controls_last(op)?;
        let (module, kind) = (self.module, self.module[op].kind());
        let inputs: Vec<Type> = module.split_operands(op).0.iter().map(|&value| module.type_of(value)).collect();
        let (inputs, outputs) = match (kind, &inputs[..], module.types_of(module[op].results)) {
            (OpKind::Sink, [Type::TOKEN, input], []) => (std::slice::from_ref(input), &[][..]),
            (OpKind::Source, [], [output, Type::TOKEN, Type::CONTROL]) if module.operands(op).is_empty() => {
                (&[][..], std::slice::from_ref(output))
            }
            (OpKind::ControlTrigger, inputs @ [], [outputs @ .., Type::CONTROL]) if outputs.is_empty() => {
                (inputs, outputs)
            }
            (OpKind::Switch, inputs @ [_, _], [outputs @ .., Type::CONTROL])
            | (OpKind::Merge, inputs @ [_, ..], [outputs @ .., Type::CONTROL])
                if outputs.len() == 2 =>
            {
                (inputs, outputs)
            }
            (OpKind::SwitchN, inputs @ [_, _], [outputs @ .., Type::CONTROL]) => (inputs, outputs),
            (OpKind::Enter | OpKind::Exit | OpKind::LoopCond, inputs @ [_], [outputs @ .., Type::CONTROL])
                if outputs.len() == 1 =>
            {
                (inputs, outputs)
            }
            _ => return Err(self.error(op, "has the wrong number or kind of operands or results".into())),
        };
        let stray = inputs.iter().chain(outputs).find(|&&ty| !module.is_tensor(ty));
        require!(
            self,
            op,
            stray.is_none(),
            "expects data to have tensor type but got {}",
            type_text(module, stray.copied().unwrap_or_default())
        );
        let (passed_in, passed_out) = match kind {
            OpKind::Merge => (inputs, &outputs[..1]),
            OpKind::Switch | OpKind::SwitchN | OpKind::Enter | OpKind::Exit => (&inputs[..1], outputs),
            _ => return Ok(()),
        };
        for (&input, &output) in passed_in.iter().flat_map(|input| passed_out.iter().map(move |output| (input, output)))
        {
            // References, and the variants that stand for unknown types, are the exporter's to judge.
            let [a, b] = [input, output].map(|ty| module.element_type(ty));
            let agrees = a == b || [a, b].iter().any(|&element| matches!(module[element], TypeData::Tf { .. }));
            require!(
                self,
                op,
                agrees,
                "expects same operand and output element type but got {} vs {}",
                type_text(module, input),
                type_text(module, output)
            );
        }
        let declared = module.attr(op, "num_outs").and_then(|count| module.int(count));
        let is_counted = kind != OpKind::SwitchN || declared == Some(outputs.len() as i64);
        require!(
            self,
            op,
            is_counted,
            "expect `num_outs` ({}) results but got {}",
            declared.unwrap_or(0),
            outputs.len()
        );
        Ok(())
    }
}
