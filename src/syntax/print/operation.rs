//! Operations in general, their generic form, and the parts that custom forms share.

use std::io;

use super::Printer;
use super::names::Name;
use crate::ir::{Attribute, Operation, Value};
use crate::syntax::is_bare_identifier;

impl Printer<'_> {
    pub(super) fn operation(&mut self, operation: Operation) -> io::Result<()> {
        let data = &self.ir[operation];
        self.result_names(operation);
        match self.grammar.form_in(self.ir, data.name).print {
            Some(print) if !self.style.generic => print(self, operation)?,
            _ => self.generic(operation)?,
        }
        self.trailing_location(data.loc, true)?;
        self.flush_if_full()
    }

    /// `%name:2, %other = `
    #[inline]
    fn result_names(&mut self, operation: Operation) {
        let results = self.ir[operation].results;
        let mut position = 0;
        while let Some(name) = results.get(position).map(|value| self.names.of(value)) {
            if position > 0 {
                self.put(", ");
            }
            self.group_name(name);
            position += 1;
            if name.index().is_some() {
                let later = results.slice(position..results.len()).iter();
                let others = later.take_while(|&value| self.names.of(value).index() > Some(0)).count();
                self.put(":");
                self.number(1 + others);
                position += others;
            }
        }
        if position > 0 {
            self.put(" = ");
        }
    }

    #[inline]
    fn group_name(&mut self, name: Name) {
        self.names.put_start(name, &mut self.buffer);
        if let Some(number) = name.number() {
            self.number(number);
        }
    }

    #[inline]
    pub fn value(&mut self, value: Value) {
        let name = self.names.of(value);
        self.group_name(name);
        if name.is_argument_control() {
            self.put(".ctl");
        } else if let Some(index) = name.index() {
            self.put("#");
            self.number(index);
        }
    }

    #[inline]
    pub fn values(&mut self, values: &[Value]) {
        self.comma_separated(values.iter().copied(), Self::value);
    }

    /// `%a, %b : type, type`
    pub fn typed_values(&mut self, values: &[Value]) {
        let ir = self.ir;
        self.values(values);
        self.put(" : ");
        self.comma_separated(values.iter().map(|&value| ir.type_of(value)), Self::ty);
    }

    /// The word that a custom form starts with.
    pub fn op_name(&mut self, operation: Operation) {
        let (ir, name) = (self.ir, self.ir.op_name(operation));
        let default_dialect = match ir.parent(operation) {
            Some(parent) => self.grammar.form(ir[parent].name).default_dialect,
            None => Some("builtin."),
        };
        let short = default_dialect.and_then(|prefix| name.strip_prefix(prefix));
        self.put(short.filter(|short| is_bare_identifier(short.as_bytes()) && !short.contains('.')).unwrap_or(name));
    }

    /// The generic form, without the names of the results and the location.
    pub fn generic(&mut self, operation: Operation) -> io::Result<()> {
        let (ir, data) = (self.ir, &self.ir[operation]);
        self.string(ir[data.name].as_bytes());
        self.put("(");
        self.values(ir.operands(operation));
        self.put(")");
        if !ir.successors(operation).is_empty() {
            self.put("[");
            self.comma_separated(ir.successors(operation).iter().copied(), Self::label);
            self.put("]");
        }
        // An op of the open dialect declares no properties. It only keeps some attributes apart.
        let has_properties = data.properties != Attribute::default();
        let is_open =
            has_properties && self.grammar.is_unknown(data.name) && self.grammar.open_form(&ir[data.name]).is_some();
        if has_properties && !is_open {
            self.put(" <");
            self.dictionary(data.properties)?;
            self.put(">");
        }
        if !ir.regions(operation).is_empty() {
            self.put(" (");
            self.try_comma_separated(ir.regions(operation).iter().copied(), Self::generic_region)?;
            self.put(")");
        }
        if is_open { self.other_attrs(operation, " ", &[]) } else { self.optional_dictionary(data.attrs) }?;
        self.put(" : ");
        self.operation_type(operation);
        Ok(())
    }

    /// `(operand types) -> result types`
    #[inline]
    pub fn operation_type(&mut self, operation: Operation) {
        let ir = self.ir;
        self.function_type(ir.operands(operation).iter().map(|&value| ir.type_of(value)), ir.result_types(operation));
    }

    /// `prefix` and all the operation's attributes but the `shown` ones, if it has any.
    pub fn other_attrs(&mut self, operation: Operation, prefix: &str, shown: &[&str]) -> io::Result<()> {
        let ir = self.ir;
        let mut others: Vec<_> = ir.attrs(operation).filter(|&(key, _)| !shown.contains(&&ir[key])).collect();
        others.sort_by_key(|&(key, _)| &ir[key]);
        others.dedup_by_key(|&mut (key, _)| key);
        if others.is_empty() {
            return Ok(());
        }
        self.put(prefix);
        self.entries(others)
    }
}
