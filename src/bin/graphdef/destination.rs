//! Where a GraphDef is written, and in which encoding.

use std::io::Write;
use std::path::{Path, PathBuf};

use graphdef::{Encoding, Warning};

use crate::shared::output;
use crate::shared::report::{Failure, warn};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Binary,
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Destination {
    /// Where to write the GraphDef
    #[arg(short = 'o', long = "output", value_name = "FILE", default_value = "-")]
    path: PathBuf,
    /// [default: text for .pbtxt, .txtpb, .textproto, .prototxt, .txt and a terminal; json for .json; else binary]
    #[arg(long)]
    format: Option<Format>,
}

impl Destination {
    pub fn is_stdout(&self) -> bool {
        crate::shared::is_dash(&self.path)
    }

    pub fn write(
        &self,
        input: &Path,
        write: impl FnOnce(Encoding, &mut dyn Write) -> graphdef::Result<Vec<Warning>>,
    ) -> Result<(), Failure> {
        let is_terminal = output::is_terminal(&self.path);
        let extension = self.path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let encoding = match (self.format, &*extension) {
            (Some(Format::Binary), _) if is_terminal => {
                return Err(Failure::because(
                    input,
                    "binary is not written to a terminal; give -o FILE or --format text",
                ));
            }
            (Some(Format::Text), _) | (None, "pbtxt" | "txtpb" | "textproto" | "prototxt" | "txt") => Encoding::Text,
            (Some(Format::Json), _) | (None, "json") => Encoding::Json,
            (None, _) if is_terminal => Encoding::Text,
            (Some(Format::Binary) | None, _) => Encoding::Binary,
        };
        output::write(&self.path, input, |out| write(encoding, out)).map(|warnings| warn(input, &warnings))
    }
}
