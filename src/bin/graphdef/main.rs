//! The executable of `graphdef`. The command is a module, because the Python wheel has it too.

#[path = "mod.rs"]
mod command;
#[path = "../shared/mod.rs"]
mod shared;

fn main() -> std::process::ExitCode {
    command::main(std::env::args_os())
}
