//! The rules of the `tf_saved_model` attributes, on modules, functions, arguments and results.

use foldhash::{HashMap, HashSet};

use super::{
    ASSET, BOUND_INPUT, EXPORTED_NAMES, GLOBAL_TENSOR, INDEX_PATH, INIT_OP, INITIALIZER_TYPE, PREFIX, RESTORE_OP,
    SEMANTICS, SESSION_INITIALIZER, UNDER_CONSTRUCTION, exported_names, held_type, initializers,
};
use crate::base::error::{Result, Severity, nearest};
use crate::dialect::builtin::MODULE;
use crate::dialect::func::{FUNC, Head};
use crate::dialect::table::definition;
use crate::dialect::verifier::{Rules, Verifier};
use crate::ir::{Attribute, AttributeData, Ir, Operation, SymbolTable, Type, TypeData};
use crate::syntax::attribute_text;

/// Like `require`, for the messages that do not start with the op's name.
macro_rules! demand {
    ($verifier:expr, $operation:expr, $holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err($verifier.plain_error($operation, format!($($message)*)));
        }
    };
}

/// Checks the dialect's attributes in a module that has passed the verifier without TensorFlow's rules.
pub fn verify_module(ir: &Ir) -> Result<()> {
    let verifier = Verifier { ir, symbols: &SymbolTable::of(ir, ir.root), rules: Rules::TensorFlow };
    let members = ir.body(ir.root).filter(|&member| ir[member].name != MODULE);
    [ir.root].into_iter().chain(members).try_for_each(|operation| verify_attributes(&verifier, operation))
}

/// Checks the dialect's attributes on one operation. For a module with semantics, `verifier` has its own symbols.
#[inline]
pub fn verify_attributes(verifier: &Verifier, operation: Operation) -> Result<()> {
    let ir = verifier.ir;
    for (key, value) in own_entries(ir, ir[operation].attrs) {
        match key {
            SEMANTICS => module(verifier, operation)?,
            EXPORTED_NAMES => exported(verifier, operation, value)?,
            INITIALIZER_TYPE => initializer_type(verifier, operation, value)?,
            _ => demand!(
                verifier,
                operation,
                key == UNDER_CONSTRUCTION,
                "unknown tf_saved_model dialect attribute '{key}'"
            ),
        }
    }
    if ir[operation].name == FUNC { boundary(verifier, operation) } else { Ok(()) }
}

#[inline]
fn own_entries(ir: &Ir, dict: Attribute) -> impl Iterator<Item = (&str, Attribute)> {
    // The keys are sorted, and nearly every operation has only earlier ones.
    let entries = ir.entries(dict);
    let later = entries.iter().rev().take_while(|&&(key, _)| &ir[key] >= PREFIX).count();
    entries[entries.len() - later..]
        .iter()
        .map(|&(key, value)| (&ir[key], value))
        .filter(|(key, _)| key.starts_with(PREFIX))
}

/// The attributes of a function's arguments and results.
fn boundary(verifier: &Verifier, function: Operation) -> Result<()> {
    let (ir, head) = (verifier.ir, Head::of(verifier.ir, function));
    for (side, values) in [("arg", &head.inputs), ("result", &head.results)] {
        for &(ty, dict) in values {
            for (key, value) in own_entries(ir, dict) {
                match (side, key) {
                    (_, INDEX_PATH) => index_path(verifier, function, value)?,
                    ("arg", BOUND_INPUT) => bound_input(verifier, function, ty, value)?,
                    _ => demand!(verifier, function, false, "unknown tf_saved_model dialect {side} attribute '{key}'"),
                }
            }
        }
    }
    Ok(())
}

fn index_path(verifier: &Verifier, function: Operation, path: Attribute) -> Result<()> {
    let ir = verifier.ir;
    let AttributeData::Array(steps) = &ir[path] else {
        return Err(verifier.plain_error(function, format!("'{INDEX_PATH}' attribute should be an ArrayAttr")));
    };
    let is_step = |&step: &Attribute| match ir[step] {
        AttributeData::Int(_, ty) => matches!(ir[ty], TypeData::Int { bits: 64, .. }),
        ref other => matches!(other, AttributeData::String(_)),
    };
    demand!(
        verifier,
        function,
        steps.iter().all(is_step),
        "'{INDEX_PATH}' elements should be strings or 64-bit integers"
    );
    Ok(())
}

fn bound_input(verifier: &Verifier, function: Operation, ty: Type, reference: Attribute) -> Result<()> {
    let ir = verifier.ir;
    let Some(name) = ir.referenced(reference) else {
        return Err(verifier.plain_error(function, format!("'{BOUND_INPUT}' attribute should be a FlatSymbolRefAttr")));
    };
    let Some(bound) = verifier.symbols.get(name) else {
        let message = format!("'{BOUND_INPUT}' attribute must reference a valid symbol, got invalid symbol '{name}'");
        return Err(verifier.plain_error(function, message).with_hint(nearest(name, verifier.symbols.names())));
    };
    let (element, held) = match ir[bound].name {
        GLOBAL_TENSOR => ("resource", held_type(ir, bound)),
        ASSET => ("string", None),
        _ => return Err(verifier.plain_error(bound, "unknown symbol operation")),
    };
    let wanted = TypeData::Tf { name: element, subtypes: held.into_iter().collect() };
    if ir.dims(ty) == Some(&[]) && ir[ir.element_type(ty)] == wanted {
        return Ok(());
    }
    let inside = held.map(|held| format!("<{}>", verifier.text(held).trim_matches('\''))).unwrap_or_default();
    let (given, wanted) = (verifier.text(ty), format!("'tensor<!tf_type.{element}{inside}>'"));
    Err(verifier.plain_error(function, format!("bound input with type {given} expected to have type {wanted}")))
}

fn initializer_type(verifier: &Verifier, function: Operation, value: Attribute) -> Result<()> {
    let ir = verifier.ir;
    demand!(verifier, function, ir[function].name == FUNC, "Attribute {INITIALIZER_TYPE} should be on a func::FuncOp.");
    demand!(verifier, function, ir.text(value).is_some(), "Attribute {INITIALIZER_TYPE} should be a StringAttr.");
    let text = ir.text(value).unwrap_or_default();
    let is_known = [RESTORE_OP, INIT_OP].contains(&text);
    demand!(verifier, function, is_known, "{INITIALIZER_TYPE} should be one of 'restore_op' or 'init_op'. Got: {text}");
    Ok(())
}

fn exported(verifier: &Verifier, operation: Operation, names: Attribute) -> Result<()> {
    let ir = verifier.ir;
    let may_be_exported = matches!(ir[operation].name, FUNC | GLOBAL_TENSOR);
    let kinds = "a 'func' or 'tf_saved_model.global_tensor' op";
    demand!(verifier, operation, may_be_exported, "'{EXPORTED_NAMES}' must be on {kinds}");
    let is_string = |&name: &Attribute| matches!(ir[name], AttributeData::String(_));
    let are_strings = matches!(&ir[names], AttributeData::Array(names) if names.iter().all(is_string));
    demand!(verifier, operation, are_strings, "'{EXPORTED_NAMES}' must be an array of strings");
    let Some(module) = ir.parent(operation).filter(|&parent| ir.attr(parent, SEMANTICS).is_some()) else {
        let rule = format!("'{EXPORTED_NAMES}' must be on an op whose immediate parent has attribute '{SEMANTICS}'");
        return Err(verifier.plain_error(operation, rule));
    };
    let is_finished = ir.attr(module, UNDER_CONSTRUCTION).is_none();
    if ir[operation].name == FUNC { exported_function(verifier, operation, is_finished) } else { Ok(()) }
}

/// A caller must know what to do with each argument and result.
fn exported_function(verifier: &Verifier, function: Operation, is_finished: bool) -> Result<()> {
    let (ir, head) = (verifier.ir, Head::of(verifier.ir, function));
    let mut bound = Vec::new();
    for &(_, dict) in &head.inputs {
        if let Some(reference) = ir.lookup(dict, BOUND_INPUT) {
            bound.push(reference);
        } else if ir.lookup(dict, INDEX_PATH).is_some() {
            let later = format_args!("all '{BOUND_INPUT}' arg attributes");
            demand!(verifier, function, bound.is_empty(), "all '{INDEX_PATH}' arg attributes should precede {later}");
        } else {
            let keys = format_args!("'{INDEX_PATH}', '{BOUND_INPUT}' or 'tf.resource_name'");
            let is_named = ir.lookup(dict, "tf.resource_name").is_some();
            demand!(verifier, function, is_named, "all arguments should have {keys} attributes");
            let rule = "'tf.resource_name' attribute is not allowed unless it is being under construction";
            demand!(verifier, function, !is_finished, "{rule}");
        }
    }
    let are_distinct = HashSet::from_iter(&bound).len() == bound.len();
    demand!(verifier, function, are_distinct || !is_finished, "duplicate '{BOUND_INPUT}' binding");
    let have_paths = head.results.iter().all(|&(_, dict)| ir.lookup(dict, INDEX_PATH).is_some());
    demand!(verifier, function, have_paths, "all results should have '{INDEX_PATH}' attributes");
    Ok(())
}

fn module(verifier: &Verifier, module: Operation) -> Result<()> {
    let ir = verifier.ir;
    demand!(verifier, module, ir[module].name == MODULE, "'{SEMANTICS}' must be on a module op");
    distinct_names(verifier, module)?;
    ir.body(module)
        .filter(|&member| ir[member].name == FUNC)
        .try_for_each(|function| visibility(verifier, function))?;
    one_initializer_of_each_type(verifier, module)?;
    only_called_from_outside(verifier, module)
}

fn distinct_names(verifier: &Verifier, module: Operation) -> Result<()> {
    let (ir, mut holders) = (verifier.ir, HashMap::default());
    for member in ir.body(module) {
        let Some(names) = ir.attr(member, EXPORTED_NAMES) else { continue };
        exported(verifier, member, names)?;
        for name in exported_names(ir, member) {
            if let Some(earlier) = holders.insert(name, member) {
                let error = verifier.plain_error(member, format!("duplicate exported name '{name}'"));
                return Err(error.followed_by(Severity::Note, verifier.plain_error(earlier, "previously seen here")));
            }
        }
    }
    Ok(())
}

fn visibility(verifier: &Verifier, function: Operation) -> Result<()> {
    let (ir, head) = (verifier.ir, Head::of(verifier.ir, function));
    let (name, is_public) = (&head.name, head.visibility.as_deref().is_none_or(|visibility| visibility == "public"));
    if !exported_names(ir, function).is_empty() {
        demand!(verifier, function, is_public, "exported function @{name} should be public");
        return Ok(());
    }
    demand!(verifier, function, !is_public, "non-exported function @{name} should be private");
    let is_marked =
        |&(_, dict): &(Type, Attribute)| ir.lookup(dict, INDEX_PATH).or(ir.lookup(dict, BOUND_INPUT)).is_some();
    let is_plain = !head.inputs.iter().chain(&head.results).any(is_marked);
    demand!(verifier, function, is_plain, "can only apply 'tf_saved_model' argument attributes to exported functions");
    Ok(())
}

fn one_initializer_of_each_type(verifier: &Verifier, module: Operation) -> Result<()> {
    let ir = verifier.ir;
    let mut all = ir.body(module).filter(|&member| ir[member].name == SESSION_INITIALIZER);
    let Some(first) = all.next() else { return Ok(()) };
    if let Some(second) = all.next() {
        return Err(verifier.plain_error(second, "there must be no more than one session_initializer op"));
    }
    let mut seen = HashSet::default();
    for function in initializers(ir, verifier.symbols, first) {
        if let Some(kind) = ir.attr(function, INITIALIZER_TYPE).filter(|&kind| !seen.insert(kind)) {
            let rule = format!("Attribute {INITIALIZER_TYPE} should not have duplicate values");
            return Err(
                verifier.plain_error(function, format!("{rule}. Found duplicate: {}", attribute_text(ir, kind)))
            );
        }
    }
    Ok(())
}

/// Nothing in the module but its session initializer may name an exported function.
fn only_called_from_outside(verifier: &Verifier, module: Operation) -> Result<()> {
    let ir = verifier.ir;
    let mut all = Vec::new();
    for member in ir.body(module).filter(|&member| !matches!(ir[member].name, MODULE | SESSION_INITIALIZER)) {
        ir.walk(member, &mut |operation| all.push(operation));
    }
    // An op of a dialect that nobody knows may have symbols of its own.
    let may_hide_symbols = |&operation: &Operation| {
        ir.regions(operation).len() == 1
            && definition(ir[operation].name).is_none()
            && !ir.op_name(operation).starts_with("tf.")
    };
    demand!(
        verifier,
        module,
        !all.iter().any(may_hide_symbols),
        "modules with '{SEMANTICS}' must have analyzable symbol uses"
    );
    let is_exported = |&member: &Operation| ir[member].name == FUNC && !exported_names(ir, member).is_empty();
    let exported: HashSet<Operation> = ir.body(module).filter(is_exported).collect();
    for user in all {
        let mut named = None;
        ir.for_each_reference(user, &mut |name| {
            named = named.or(verifier.symbols.get(name).filter(|function| exported.contains(function)));
        });
        if let Some(function) = named {
            let note = verifier.plain_error(function, "references this exported function");
            let error = verifier.plain_error(user, "exported function cannot be internally referenced");
            return Err(error.followed_by(Severity::Note, note));
        }
    }
    Ok(())
}
