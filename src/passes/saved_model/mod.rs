//! The passes with which TensorFlow's quantizer gathers a `tf_saved_model` module into its `@main`.

mod main_graph;
mod merge_duplicate_resources;
mod merge_initializers;
mod merge_save_function;

use super::pass::Pass;

pub const PASSES: &[Pass] = &[merge_duplicate_resources::PASS, merge_initializers::PASS, merge_save_function::PASS];
