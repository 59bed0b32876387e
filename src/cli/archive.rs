use std::path::PathBuf;

use serde_json::json;

use super::Context;
use crate::cycle::History;
use crate::error::Result;

/// Back up or restore every ref, the ledger, the traces and the splits
#[derive(clap::Subcommand)]
pub enum Command {
    /// Write them to one new file; works during a run
    Backup { file: PathBuf },
    /// Read them into a project that has run nothing yet
    Restore { file: PathBuf },
}

pub fn run(command: Command, context: &Context) -> Result<()> {
    let project = context.project()?;
    let (file, done) = match &command {
        Command::Backup { file } => (file, project.back_up(file).map(|()| "Backed up")?),
        Command::Restore { file } => (file, project.restore(file).map(|()| "Restored")?),
    };
    let (cycles, trials) = (History::read(&project)?.entries.len(), project.ledger()?.totals()?.trials);
    context.out.record(&json!({"file": file.to_string_lossy(), "cycles": cycles, "trials": trials}));
    context.out.text(format!("{done} {cycles} cycles and {trials} trials: {}", file.display()));
    Ok(())
}
