//! `quantize`, `edit --for` and `join`.
#![no_main]

mod checks;
mod words;

use graphdef::{EditOptions, JoinOptions, QuantizeOptions, RunOptions, Target, inspect};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(model) = checks::model(data) else { return };
    let target = [Target::Onnx, Target::TfLite, Target::OpenCv, Target::TfJs][data.len() % 4];
    let mut fitting = EditOptions::default();
    fitting.target = Some(target);
    if let Ok(fitted) = model.clone().edit(&fitting) {
        checks::no_worse(&model, &fitted.model);
        if target == Target::TfJs {
            checks::as_tfjs(fitted.model);
        }
    }

    let (summary, mut joining) = (inspect::summarize(&model), JoinOptions::default());
    let ends = summary.outputs.iter().zip(&summary.inputs).take(1);
    joining.connect.extend(ends.map(|(output, input)| (output.name.clone(), input.name.clone())));
    if let Ok(joined) = model.clone().join(model.clone(), &joining) {
        checks::no_worse(&model, &joined.model);
    }

    // Quantizing runs the model, and would end an endless loop only after a million steps.
    let mut running = RunOptions::default();
    running.max_steps = 100;
    let Ok(run) = model.run(&running) else { return };
    let mut quantizing = QuantizeOptions::default();
    quantizing.calibration = checks::is_on(data, 2).then_some(run.random_inputs);
    if let Ok(quantized) = model.clone().quantize(&quantizing) {
        checks::no_worse(&model, &quantized.model);
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});
