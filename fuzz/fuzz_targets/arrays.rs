//! `.npy`, `.npz` and `.safetensors` files. What is read and then written reads again, with the same shapes.
#![no_main]

mod checks;

use graphdef::Tensor;
use graphdef::inspect::WeightsFormat;

fn sorted_shapes(tensors: &[(String, Tensor)]) -> Vec<&[i64]> {
    let mut shapes = Vec::from_iter(tensors.iter().map(|(_, tensor)| tensor.shape()));
    shapes.sort_unstable();
    shapes
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let one_array = |_| Tensor::from_npy(data.to_vec()).map(|tensor| vec![("array".to_owned(), tensor)]);
    let Ok(tensors) = Tensor::from_named(data.to_vec()).or_else(one_array) else { return };
    for format in [WeightsFormat::Npz, WeightsFormat::Safetensors] {
        if let Some(file) = checks::written(|out| format.write_all(&tensors, out)) {
            let again = Tensor::from_named(file).expect("what was written reads");
            assert_eq!(sorted_shapes(&again), sorted_shapes(&tensors));
        }
    }
});
