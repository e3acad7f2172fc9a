//! Builds a small classifier from nothing, and prints it as protobuf text.
//!
//! `cargo run --example build > classifier.pbtxt`

use graphdef::{DataType, Encoding, Model, Tensor};

fn main() -> graphdef::Result<()> {
    let mut model = Model::new();
    model.edit_graph(|graph| {
        let features = graph.placeholder("features", DataType::DtFloat, Some(&[-1, 3]))?;
        let kernel = Tensor::from_slice([3, 2], &[0.5f32, -0.5, 0.25, 0.75, -1.0, 1.0])?;
        let kernel = graph.constant("dense/kernel", &kernel)?;
        let bias = graph.constant("dense/bias", &Tensor::from_slice([2], &[0.1f32, -0.1])?)?;
        let product = graph.add("dense/MatMul", "MatMul", &[features, kernel], &[])?;
        let logits = graph.add("dense/BiasAdd", "BiasAdd", &[product.output(0), bias], &[])?;
        let hidden = graph.add("dense/LeakyRelu", "LeakyRelu", &[logits.output(0)], &[("alpha", 0.1.into())])?;
        graph.add("scores", "Softmax", &[hidden.output(0)], &[])
    })?;
    model.write(Encoding::Text, &mut std::io::stdout())?;
    Ok(())
}
