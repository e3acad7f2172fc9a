//! Pieces of a graph in protobuf text.

pub fn shape(sizes: &[i64]) -> String {
    format!("shape {{ {} }}", sizes.iter().map(|size| format!("dim {{ size: {size} }} ")).collect::<String>())
}

/// `call` is a name, an op and inputs. `attrs` are `key=value` with `;` between them.
pub fn node(call: &str, attrs: &str) -> String {
    let words: Vec<&str> = call.split(' ').collect();
    let attr = |(key, value)| format!("attr {{ key: '{key}' value {{ {value} }} }} ");
    let attrs: String = attrs.split(';').filter_map(|attr| attr.split_once('=')).map(attr).collect();
    format!("node {{ name: '{}' op: '{}' input: {:?} {attrs} }}\n", words[0], words[1], &words[2..])
}

pub fn floats(call: &str) -> String {
    node(call, "T=type: DT_FLOAT")
}

pub fn input(name: &str, sizes: &[i64]) -> String {
    node(&format!("{name} Placeholder"), &format!("dtype=type: DT_FLOAT;shape={}", shape(sizes)))
}

pub fn ints(name: &str, sizes: &[i64], values: &[i64]) -> String {
    let tensor = format!("tensor {{ dtype: DT_INT32 tensor_{} int_val: {values:?} }}", shape(sizes));
    node(&format!("{name} Const"), &format!("dtype=type: DT_INT32;value={tensor}"))
}

/// A function of the floats `x` and `y`.
pub fn function(name: &str, nodes: &[String], results: [&str; 2]) -> String {
    let args =
        |kind: &str, names: [&str; 2]| names.map(|name| format!("{kind}_arg {{ name: '{name}' type: DT_FLOAT }}"));
    let signature = [args("input", ["x", "y"]), args("output", ["r", "s"])].concat().join(" ");
    let results = format!("ret {{ key: 'r' value: '{}' }} ret {{ key: 's' value: '{}' }}", results[0], results[1]);
    let nodes = nodes.concat().replace("node {", "node_def {");
    format!("function {{ signature {{ name: '{name}' {signature} }} {nodes} {results} }}\n")
}

pub const TWO_FLOATS: &str = "list { type: [DT_FLOAT, DT_FLOAT] }";
