//! Pictures and the viewer's page of any graph, broken ones too. Whatever the names are, the SVG is well-formed.
#![no_main]

mod checks;
mod words;

use std::io;

use graphdef::EditOptions;
use graphdef::inspect::{self, DrawOptions};
use graphdef::view::{Page, Source};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(model) = checks::model(data) else { return };
    let (is_on, summary) = (|bit| checks::is_on(data, bit), inspect::summarize(&model));
    let source = Source::new(&model, "model.pb");
    let mut simplifying = EditOptions::default();
    simplifying.simplify = true;
    let page = match is_on(5).then(|| model.clone().edit(&simplifying)) {
        Some(Ok(other)) => Page::comparing(&source, &Source::new(&other.model, "other.pb")),
        _ => Ok(Page::of(&source)),
    };
    checks::written(|out| page?.write(out));

    let mut options = DrawOptions::default();
    (options.everything, options.depth) = (is_on(0), is_on(1).then_some(1 + usize::from(is_on(2))));
    options.around = summary.outputs.first().filter(|_| is_on(3)).map(|output| output.name.clone());
    options.function = summary.functions.first().filter(|_| is_on(4)).map(|function| function.name.clone());
    let Ok(drawing) = inspect::draw(&model, &options) else { return };
    drawing.write_dot(&mut io::sink()).expect("a sink takes all");
    if let Some(svg) = checks::written(|out| drawing.write_svg(out)) {
        roxmltree::Document::parse(str::from_utf8(&svg).expect("SVG is text")).expect("SVG is XML");
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});
