//! Walking, changing and building graphs with the library.

use graphdef::nodes::{Attribute, GraphEditor};
use graphdef::{DataType, Model, ReadOptions, Result, Tensor, inspect};

use crate::support::{assert_has, lines, outline, testdata, values_of};

#[test]
fn a_graph_with_a_function_is_built_from_nothing() {
    let mut model = Model::new();
    let double = |graph: &mut GraphEditor, x: &[_]| Ok(vec![graph.add("sum", "AddN", &[x[0], x[0]], &[])?.output(0)]);
    model.add_function("double", &[("x", DataType::DtFloat)], double).unwrap();
    let build = |graph: &mut GraphEditor| {
        let x = graph.placeholder("x", DataType::DtFloat, Some(&[-1]))?;
        let (doubled, axis) =
            (graph.add("doubled", "double", &[x], &[])?, graph.constant("axis", &Tensor::scalar(0i64))?);
        graph.add("y", "ConcatV2", &[x, doubled.output(0), axis], &[])
    };
    model.edit_graph(build).unwrap();

    assert!(inspect::check(&model).is_empty());
    assert_eq!(values_of(&lines(&model).join("\n"), "x=[1,2]", "y"), "1.00000 2.00000 2.00000 4.00000");
    let graph = model.graph();
    let attrs = Vec::from_iter(graph.find("y").unwrap().attrs());
    assert_eq!(attrs, [("N", 2.into()), ("T", DataType::DtFloat.into()), ("Tidx", DataType::DtInt64.into())]);
    assert_eq!(graph.users(graph.find("x").unwrap().id()).len(), 2);
    assert_eq!(Vec::from_iter(model.functions().next().unwrap().in_order().map(|node| node.op())), ["_Arg", "AddN"]);
}

#[test]
fn every_kind_of_attribute_comes_back_as_it_was_set() {
    let function = Attribute::Function("Relu".to_owned(), vec![("T".to_owned(), DataType::DtHalf.into())]);
    let values =
        [3.into(), 0.5.into(), true.into(), "a".into(), Attribute::Shape(None), Tensor::scalar(1u8).into(), function];
    let mut model = Model::new();
    let id = model.edit_graph(|graph| graph.add("n", "NoOp", &[], &[])).unwrap();
    for value in values.into_iter().flat_map(|one| [one.clone(), [one.clone(), one].into()]) {
        model.edit_graph(|graph| graph.set_attr(id, "_any", value.clone())).unwrap();
        assert_eq!(model.graph().node(id).unwrap().attr("_any"), Some(value));
    }
}

#[test]
fn a_failed_edit_names_its_cause_and_changes_nothing() {
    let mut model = Model::open(testdata("freeze/batch_norm"), &ReadOptions::default()).unwrap();
    let before = outline(&model);
    let [x, y] = ["x", "y"].map(|name| model.graph().find(name).unwrap().id());
    let mut refusal = |edit: &dyn Fn(&mut GraphEditor) -> Result<()>| {
        model.edit_graph(|graph| graph.rename(x, "image").and_then(|()| edit(graph))).unwrap_err().to_string()
    };
    assert_has(&refusal(&|graph| graph.remove(x)), "node 'image' is used by");
    assert_has(&refusal(&|graph| graph.set_input(y, 0, y.output(0))), "it is on a cycle");
    assert_has(&refusal(&|graph| graph.set_input(y, 0, x.output(1))), "node 'image' has no output 1");
    assert_has(
        &refusal(&|graph| graph.set_attr(x, "shape", Attribute::Int(1))),
        "attribute 'shape' must be of type shape",
    );
    assert_has(
        &refusal(&|graph| graph.add("n", "Relu", &[], &[("alpha", 1.into())]).map(drop)),
        "has no attribute 'alpha'",
    );
    assert_has(&refusal(&|graph| graph.add("n", "Rellu", &[], &[]).map(drop)), "op 'Rellu' has no definition");
    assert_eq!(outline(&model), before);

    model.edit_graph(|graph| graph.rename(x, "image")).unwrap();
    assert_eq!(inspect::summarize(&model).inputs[0].name, "image");
}
