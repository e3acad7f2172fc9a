//! Small graphs, written as protobuf text.

pub fn attr(key: &str, value: &str) -> String {
    format!(r#"attr {{ key: "{key}" value {{ {value} }} }} "#)
}

pub fn node(name: &str, op: &str, inputs: &str, rest: &str) -> String {
    let inputs: String = inputs.split_whitespace().map(|input| format!(r#"input: "{input}" "#)).collect();
    format!("node {{ name: \"{name}\" op: \"{op}\" {inputs}{rest} }}\n")
}

/// A float32 node for each `name op input...` between semicolons.
pub fn floats(nodes: &str) -> String {
    let one = |words: &str| {
        let words: Vec<_> = words.split_whitespace().collect();
        let key = if words[1].starts_with("Placeholder") || words[1] == "VariableV2" { "dtype" } else { "T" };
        node(words[0], words[1], &words[2..].join(" "), &attr(key, "type: DT_FLOAT"))
    };
    nodes.split(';').map(one).collect()
}

pub fn constant(name: &str, dtype: &str, dims: &[u64], values: &str) -> String {
    let dims: String = dims.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    let tensor = format!("tensor {{ dtype: DT_{dtype} tensor_shape {{ {dims} }} {values} }}");
    node(name, "Const", "", &(attr("dtype", &format!("type: DT_{dtype}")) + &attr("value", &tensor)))
}

/// A function from the float32 `x` to `result`.
pub fn function(name: &str, nodes: &str, result: &str) -> String {
    format!(
        r#"function {{
            signature {{ name: "{name}" input_arg {{ name: "x" type: DT_FLOAT }} output_arg {{ name: "y" type: DT_FLOAT }} }}
            {} ret {{ key: "y" value: "{result}" }} }}"#,
        nodes.replace("node {", "node_def {")
    )
}

pub fn library(entries: &str) -> String {
    format!("library {{ {entries} }}")
}
