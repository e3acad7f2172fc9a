//! `graphdef`: inspects, freezes and edits TensorFlow models, and translates them to MLIR and back.

mod check;
mod convert;
mod destination;
mod diff;
mod draw;
mod edit;
mod ends;
mod export;
mod feeds;
mod freeze;
mod import;
mod inspect;
mod join;
mod nodes;
mod open;
mod opt;
mod print;
mod quantize;
mod run;
mod tensor;
mod view;
mod weights;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::shared;
use crate::shared::report::{self, Failure, Force, Manner};

const ABOUT: &str = "\
Inspects, freezes and edits TensorFlow models, and translates them to MLIR and back.

Common jobs:
  graphdef inspect saved_model/                     See what is in a model
  graphdef view saved_model/                        Look into it in the browser
  graphdef freeze saved_model/ --simplify -o m.pb   Make one file of it
  graphdef edit m.pb --batch 8 -o n.pb              Change it
  graphdef check m.pb                               Find out why TensorFlow refuses it
  graphdef diff m.pb n.pb                           See what has changed
  graphdef diff saved_model/ m.pb --run             Prove that the answers are the same
  graphdef import m.pb -o m.mlir                    Go to MLIR; `export` comes back";

const AFTER_HELP: &str = "\
Exit status: 0 on success, 1 for bad input or output, 2 for a wrong command line.
`check` exits 1 if it finds errors; `diff` exits 1 if the models differ and 2 on trouble.";

#[derive(Parser)]
#[command(name = "graphdef", version, about = ABOUT, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Inspect(inspect::Arguments),
    Freeze(freeze::Arguments),
    Edit(edit::Arguments),
    Quantize(quantize::Arguments),
    Join(join::Arguments),
    Check(check::Arguments),
    Run(run::Arguments),
    Diff(diff::Arguments),
    Nodes(nodes::Arguments),
    Tensor(tensor::Arguments),
    Weights(weights::Arguments),
    View(view::Arguments),
    Draw(draw::Arguments),
    Convert(convert::Convert),
    Import(import::Import),
    Opt(opt::Opt),
    Export(export::Export),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  graphdef completions bash > ~/.local/share/bash-completion/completions/graphdef"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Import(command) => command.run()?,
        Command::Export(command) => command.run()?,
        Command::Opt(command) => command.run()?,
        Command::Convert(command) => command.run()?,
        Command::Freeze(command) => command.run()?,
        Command::Edit(command) => command.run()?,
        Command::Quantize(command) => command.run()?,
        Command::Join(command) => command.run()?,
        Command::Inspect(command) => command.run()?,
        Command::Run(command) => command.run()?,
        Command::Nodes(command) => command.run()?,
        Command::Tensor(command) => command.run()?,
        Command::Weights(command) => command.run()?,
        Command::Check(command) => return command.run(),
        Command::Diff(command) => return Ok(command.run()),
        Command::View(command) => command.run()?,
        Command::Draw(command) => command.run()?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "graphdef", &mut script);
            shared::output::write("-".as_ref(), "-".as_ref(), |out| Ok(out.write_all(&script)?))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The flag of `subcommand` that sets the library's `option`, with `value` or a word that stands for one. The flag and
/// the option have one name.
fn flag_for(subcommand: &str, option: &str, value: Option<&str>) -> Option<String> {
    let cli = Cli::command();
    let flag = cli.find_subcommand(subcommand)?.get_arguments().find(|flag| flag.get_id() == option)?;
    let long = flag.get_long()?;
    if !flag.get_action().takes_values() {
        return Some(format!("--{long}"));
    }
    let value_name = flag.get_value_names().and_then(<[_]>::first).map_or("VALUE", |name| name.as_str());
    let stand_in = value_name.split(['[', ',']).next().unwrap_or(value_name);
    Some(format!("--{long} {}", print::shell_word(value.unwrap_or(stand_in))))
}

/// The command line `words` with `flag`, for a shell.
fn with_flag(words: &[OsString], flag: String) -> String {
    let mut words = Vec::from_iter(words.iter().skip(1).map(|word| print::shell_word(&word.to_string_lossy())));
    let end_of_flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
    // A flag that takes one value cannot be given twice, and the library offers no other that was given.
    let name = flag.split(' ').next().unwrap_or_default();
    match words
        .iter()
        .position(|word| word == name)
        .filter(|&place| ["--signature", "--max-steps"].contains(&name) && place + 1 < end_of_flags)
    {
        Some(place) => {
            words.splice(place..place + 2, [flag]);
        }
        None => words.insert(end_of_flags, flag),
    }
    format!("graphdef {}", words.join(" "))
}

/// Runs the command line `words`, which start with the command's name.
pub fn main(words: impl Iterator<Item = OsString>) -> ExitCode {
    let words = Vec::from_iter(words);
    let matches = Cli::command().get_matches_from(&words);
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    if let Some((name, flags)) = matches.subcommand() {
        let (name, wants_json) = (name.to_owned(), matches!(flags.try_get_one("json"), Ok(Some(&true))));
        let forced = with_flag(&words, "--force".to_owned());
        report::set_manner(Manner {
            with_option: Box::new(move |option, value| Some(with_flag(&words, flag_for(&name, option, value)?))),
            also_report: wants_json.then_some(print::json_error),
            force: match flags.try_get_one("force") {
                Ok(Some(true)) => Some(Force::Given),
                Ok(_) => Some(Force::Offered(forced)),
                Err(_) => None,
            },
        });
    }
    shared::run(|| run(command))
}
