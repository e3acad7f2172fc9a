//! The flags that choose a model's inputs and outputs, for the commands that freeze or run it.

use graphdef::Input;

#[derive(Clone, clap::Args)]
pub struct EndFlags {
    /// Take the inputs and outputs from this signature, or from a function such as __call__ [default: serving_default, or the only one]
    #[arg(long, value_name = "KEY")]
    pub signature: Option<String>,
    /// Make this tensor, or key of the signature, an input, with a type such as f32[1,?,3] or a shape such as [1,3] [repeatable]
    #[arg(long = "input", value_name = "NAME[:PORT][=TYPE]")]
    pub inputs: Vec<Input>,
    /// Compute this tensor, or key of the signature [repeatable]
    #[arg(long = "output", value_name = "NAME[:PORT]")]
    pub outputs: Vec<String>,
}
