//! What the rules of an op can ask for, and the checks that several ops share.

use crate::base::error::{Error, Result, nearest, quoted};
use crate::ir::{Attribute, AttributeData, Block, Ir, Operation, SymbolTable, Type, Value};
use crate::syntax::type_text;

/// How much to demand of types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// What later stages need in order to index freely. An imported custom op has variants for
    /// the types that nobody knows, and a graph's calls may not fit their functions; both pass.
    Structure,
    /// TensorFlow's as well.
    TensorFlow,
}

#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    pub ir: &'a Ir,
    /// Of the nearest module.
    pub symbols: &'a SymbolTable,
    pub rules: Rules,
}

impl Verifier<'_> {
    /// The messages have the words that TensorFlow's tests look for.
    #[cold]
    pub fn error(&self, operation: Operation, message: impl AsRef<str>) -> Error {
        let name = quoted(self.ir.op_name(operation));
        Error::new(format!("{name} op {}", message.as_ref())).at(self.ir[operation].offset)
    }

    /// An error that does not start with the op's name.
    #[cold]
    pub fn plain_error(&self, operation: Operation, message: impl Into<String>) -> Error {
        Error::new(message).at(self.ir[operation].offset)
    }

    /// The attribute `key`, which must be there and of the `kind` that `fits` tells.
    pub fn required_attr(
        &self,
        operation: Operation,
        key: &str,
        kind: &str,
        fits: impl Fn(&AttributeData) -> bool,
    ) -> Result<Attribute> {
        match self.ir.attr(operation, key) {
            Some(value) if fits(&self.ir[value]) => Ok(value),
            Some(_) => Err(self.error(operation, format!("attribute '{key}' failed to satisfy constraint: {kind}"))),
            None => Err(self.error(operation, format!("requires attribute '{key}'"))),
        }
    }

    /// Checks that the attribute `key` is a string.
    pub fn string_attr(&self, operation: Operation, key: &str) -> Result<()> {
        self.required_attr(operation, key, "string attribute", |data| matches!(data, AttributeData::String(_)))
            .map(drop)
    }

    /// The name in the attribute `key`, which must be an `@name`.
    pub fn symbol_attr(&self, operation: Operation, key: &str) -> Result<&str> {
        let is_flat = |data: &AttributeData| matches!(data, AttributeData::SymbolRef(parts) if parts.len() == 1);
        let reference = self.required_attr(operation, key, "flat symbol reference attribute", is_flat)?;
        Ok(self.ir.referenced(reference).unwrap_or_default())
    }

    pub fn is_strict(&self) -> bool {
        self.rules == Rules::TensorFlow
    }

    /// A type in quotes.
    pub fn text(&self, ty: Type) -> String {
        type_text(self.ir, ty)
    }

    /// The block of the region at `index`, which must have exactly one, and that not empty. `name` is the region's.
    #[inline(always)]
    pub fn only_block(&self, operation: Operation, index: usize, name: &str) -> Result<Block> {
        let Some(block) = self.ir.only_block(self.ir.regions(operation)[index]) else {
            let message = format!("region #{index} ('{name}') failed to verify constraint: region with 1 blocks");
            return Err(self.error(operation, message));
        };
        self.ir.first(block).map(|_| block).ok_or_else(|| self.error(operation, "expects a non-empty block"))
    }

    /// Checks that `terminator` passes on values of exactly the types that `owner` promises.
    #[inline(always)]
    pub fn same_types(&self, terminator: Operation, values: &[Value], promised: &[Type], owner: &str) -> Result<()> {
        if values.len() != promised.len() {
            let message = format!("has {} operands, but {owner} returns {}", values.len(), promised.len());
            return Err(self.error(terminator, message));
        }
        match values.iter().zip(promised).position(|(&value, &ty)| self.ir.type_of(value) != ty) {
            Some(index) => {
                let (actual, ty) = (self.text(self.ir.type_of(values[index])), self.text(promised[index]));
                Err(self.error(terminator, format!("operand #{index} type mismatch {owner} results: {actual} vs {ty}")))
            }
            None => Ok(()),
        }
    }

    /// The functions that attribute `key` names, which must exist. None if the attribute is absent.
    pub fn functions(&self, operation: Operation, key: &str) -> Result<Vec<Operation>> {
        let Some(attr) = self.ir.attr(operation, key) else { return Ok(Vec::new()) };
        let mut functions = Vec::new();
        for &item in self.ir.items(attr).unwrap_or(&[attr]) {
            if matches!(self.ir[item], AttributeData::Placeholder(_)) {
                continue;
            }
            let Some(name) = self.ir.callee_name(item) else {
                return Err(self.error(operation, format!("attribute '{key}' must name a function, as @name")));
            };
            let Some(function) = self.symbols.get(name).filter(|&found| self.ir.attr(found, "function_type").is_some())
            else {
                let message = format!("'{key}' attribute refers to an undefined function: {}", quoted(name));
                return Err(self.error(operation, message).with_hint(nearest(name, self.symbols.names())));
            };
            functions.push(function);
        }
        Ok(functions)
    }

    /// Like [`Self::functions`], for an attribute that must be there.
    pub fn callees(&self, operation: Operation, key: &str) -> Result<Vec<Operation>> {
        if self.ir.attr(operation, key).is_none() {
            return Err(self.error(operation, format!("requires attribute '{key}'")));
        }
        self.functions(operation, key)
    }
}
