//! The flags and steps with which every subcommand opens a model.

use std::path::{Path, PathBuf};

use graphdef::{Bytes, Model, OpDefs, ReadOptions};

use crate::shared::input;
use crate::shared::report::{At, Failure, warn};

#[derive(clap::Args)]
pub struct OpDefFlags {
    /// An OpList, binary or text, that defines custom ops [repeatable]
    #[arg(long, value_name = "FILE")]
    op_defs: Vec<PathBuf>,
}

impl OpDefFlags {
    pub fn read(&self) -> Result<OpDefs, Failure> {
        let mut op_defs = OpDefs::default();
        self.op_defs.iter().try_for_each(|path| op_defs.add(input::read(path)?).at(path))?;
        Ok(op_defs)
    }
}

#[derive(clap::Args)]
pub struct OpenFlags {
    /// Pick the MetaGraph with these tags [default: serve, or else the first]
    #[arg(long, value_name = "TAG,...", value_delimiter = ',')]
    pub tags: Option<Vec<String>>,
    #[command(flatten)]
    op_defs: OpDefFlags,
}

impl OpenFlags {
    pub fn options(&self) -> Result<ReadOptions, Failure> {
        let mut options = ReadOptions::default();
        (options.tags, options.op_defs) = (self.tags.clone(), self.op_defs.read()?);
        Ok(options)
    }

    /// Opens a model file, a SavedModel's folder or MLIR, and prints the warnings.
    pub fn open(&self, path: &Path) -> Result<Model, Failure> {
        let (file, bytes) = read(path)?;
        decode(&file, bytes, &self.options()?)
    }

    /// Like [`Self::open`], for an import or a conversion: no MLIR. Also returns the file that `path` stands for.
    pub fn open_protobuf(&self, path: &Path) -> Result<(PathBuf, Model), Failure> {
        let mut options = self.options()?;
        options.refuse_mlir = true;
        let (file, bytes) = read(path)?;
        decode(&file, bytes, &options).map(|model| (file, model))
    }
}

fn decode(file: &Path, bytes: Bytes, options: &ReadOptions) -> Result<Model, Failure> {
    Model::read(bytes, options).at(file).inspect(|model| warn(file, model.warnings()))
}

/// The file that `path` stands for, and its bytes.
pub fn read(path: &Path) -> Result<(PathBuf, Bytes), Failure> {
    let file = model_file(path)?;
    input::read(&file).map(|bytes| (file, bytes))
}

/// In a folder that is its SavedModel.
fn model_file(path: &Path) -> Result<PathBuf, Failure> {
    let mut file = path.to_owned();
    if path.is_dir() {
        let found =
            ["saved_model.pb", "saved_model.pbtxt"].map(|name| path.join(name)).into_iter().find(|file| file.exists());
        file = found.ok_or_else(|| Failure::because(path, "the folder has no saved_model.pb or saved_model.pbtxt"))?;
    }
    Ok(file)
}
