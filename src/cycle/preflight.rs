//! Tries a candidate's code in a child process first, since a parser or an interpreter that is pushed too
//! far can take its whole process down.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;

use super::Named;
use crate::error::{Context, Error, Result};
use crate::harness::{self, Fault, FaultKind, Harness};

/// The hidden subcommand that must call [`serve_preflight`].
pub const PREFLIGHT_COMMAND: &str = "preflight";
const DEADLINE: Duration = Duration::from_secs(120);

/// The child's side: the fault in the harness in `folder`, or null, as JSON.
pub async fn serve_preflight(folder: &Path) -> Result<String> {
    Ok(serde_json::to_string(&harness::preflight(&Harness::load(folder)?).await.err())?)
}

/// `block` is blamed if the child dies.
pub(super) async fn preflight_apart(program: &Path, harness: &Harness, block: &str) -> Result<Option<Fault>> {
    let folder = tempfile::tempdir()?;
    harness.write_to(folder.path())?;
    let mut child = tokio::process::Command::new(program);
    // In a group of its own, so that Ctrl-C is not taken for the block's doing.
    child
        .arg(PREFLIGHT_COMMAND)
        .arg(folder.path())
        .env_clear()
        .stdin(Stdio::null())
        .process_group(0)
        .kill_on_drop(true);
    let fault =
        |kind, detail: &str| Ok(Some(Fault { kind, block: block.to_owned(), detail: detail.to_owned() }));
    let Ok(output) = tokio::time::timeout(DEADLINE, child.output()).await else {
        return fault(FaultKind::EndlessLoop, "checking it did not finish");
    };
    let output = output.context(format_args!("cannot run {}", program.display()))?;
    match output.status.signal().and_then(Signal::from_named_raw) {
        Some(Signal::ABORT | Signal::SEGV) => {
            fault(FaultKind::OutOfMemory, "it used up the memory or the stack")
        }
        _ if output.status.success() => Ok(serde_json::from_slice(&output.stdout)?),
        _ => Err(Error::new(format!(
            "the install check ended with {}: {}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        ))
        .hint("run the same command again")),
    }
}

/// Refuses a harness that the user named if it cannot run, before any student time is spent on it.
pub async fn require_sound(named: &Named) -> Result<()> {
    let refusal = |fault| {
        Error::new(format!("the harness {} cannot run: {fault}", named.name)).hint("correct that file")
    };
    harness::preflight(&named.harness).await.map_err(refusal)
}
