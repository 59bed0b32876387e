//! The command line: one file per command, which parses, calls the library and prints.

mod archive;
mod brief;
mod calibrate;
mod compare;
mod completions;
mod context;
mod cycle;
mod diff;
mod doctor;
mod export;
mod init;
mod lineage;
mod output;
mod plan;
mod progress;
mod proxy;
mod report;
mod run;
mod show;
mod solve;
mod split;
mod status;
mod tasks;
mod test;
mod trace;
mod trees;
mod triage;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::context::Context;
use crate::cycle::{PREFLIGHT_COMMAND, serve_preflight};
use crate::error::{Context as _, Result};
use crate::format::printable;
use crate::project::Config;

const WANTED_OPEN_FILES: u64 = 16_384;

/// Makes a frozen small model a better agent by evolving its harness.
///
/// A harness is named bare, start, best, by a cycle (A3), by a hash prefix, or by a folder.
#[derive(Parser)]
#[command(version, after_help = "Start with `evolve init`, then `evolve cycle --phase A --subset quick`.")]
struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 100)]
    directory: Option<PathBuf>,
    /// Print JSON Lines on stdout; progress stays on stderr
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Doctor(doctor::Args),
    #[command(subcommand)]
    Tasks(tasks::Command),
    Run(run::Args),
    Triage(triage::Args),
    Split(split::Args),
    #[command(subcommand)]
    Test(test::Command),
    Cycle(cycle::Args),
    Brief(brief::Args),
    Plan(plan::Args),
    Status(status::Args),
    Lineage(lineage::Args),
    Show(show::Args),
    Diff(diff::Args),
    Trace(trace::Args),
    Compare(compare::Args),
    Report(report::Args),
    Export(export::Args),
    Solve(solve::Args),
    Calibrate(calibrate::Args),
    Proxy(proxy::Args),
    Completions(completions::Args),
    /// Print the JSON Schema of evolve.toml, for an editor
    Schema,
    #[command(subcommand)]
    Archive(archive::Command),
    #[command(name = PREFLIGHT_COMMAND, hide = true)]
    Preflight {
        harness: PathBuf,
    },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let run = || {
        if let Some(directory) = &cli.directory {
            std::env::set_current_dir(directory)
                .context(format_args!("cannot enter {}", directory.display()))
                .hint("give -C a folder that exists")?;
        }
        allow_many_open_files();
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(dispatch(cli.command, &Context::new(cli.json)));
        runtime.shutdown_background();
        result
    };
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("{}{}", if error.budget_spent { "" } else { "error: " }, printable(&error.message));
    if let Some(hint) = &error.hint {
        eprintln!("next: {}", printable(hint));
    }
    if error.budget_spent { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Each trial in flight holds a few, and the usual soft limit is 1,024.
fn allow_many_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(WANTED_OPEN_FILES);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: current.map(|now| now.max(wanted)), maximum });
}

async fn dispatch(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::Init(args) => init::run(args, context),
        Command::Doctor(args) => doctor::run(args, context).await,
        Command::Tasks(command) => tasks::run(command, context).await,
        Command::Run(args) => run::run(args, context).await,
        Command::Triage(args) => triage::run(args, context).await,
        Command::Split(args) => split::run(args, context).await,
        Command::Test(command) => test::run(command, context).await,
        Command::Cycle(args) => cycle::run(args, context).await,
        Command::Brief(args) => brief::run(args, context).await,
        Command::Plan(args) => plan::run(args, context),
        Command::Status(args) => status::run(args, context),
        Command::Lineage(args) => lineage::run(args, context),
        Command::Show(args) => show::run(args, context),
        Command::Diff(args) => diff::run(args, context),
        Command::Trace(args) => trace::run(args, context),
        Command::Compare(args) => compare::run(args, context).await,
        Command::Report(args) => report::run(args, context),
        Command::Export(args) => export::run(args, context),
        Command::Solve(args) => solve::run(args, context).await,
        Command::Calibrate(args) => calibrate::run(args, context).await,
        Command::Completions(args) => completions::run(args, Cli::command(), context),
        Command::Schema => {
            context.out.bytes(Config::schema().as_bytes());
            Ok(())
        }
        Command::Proxy(args) => proxy::run(args, context).await,
        Command::Archive(command) => archive::run(command, context),
        Command::Preflight { harness } => {
            serve_preflight(&harness).await.map(|verdict| println!("{verdict}"))
        }
    }
}
