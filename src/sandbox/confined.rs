//! Runs a program of the user's own with some folders out of its reach.

use std::path::PathBuf;

use super::local::bubblewrap;
use crate::error::{Error, Result};

/// The program keeps the host's files, variables and network. It starts in an empty folder, and sees
/// neither what is in `hidden` nor any other process, through which it could get there.
pub fn confined(command: &[String], hidden: &[PathBuf]) -> Result<tokio::process::Command> {
    if command.is_empty() {
        return Err(Error::new("the command is empty").hint("name a program and its arguments"));
    }
    let mut process = tokio::process::Command::new(bubblewrap::find()?);
    process.args(["--unshare-user", "--unshare-pid", "--die-with-parent", "--new-session"]);
    process.args(["--cap-drop", "ALL", "--bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    let mut hidden: Vec<_> = hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
    hidden.sort();
    hidden.dedup_by(|inner, outer| inner.starts_with(outer));
    for path in hidden {
        if path.is_dir() {
            process.arg("--tmpfs").arg(path);
        } else {
            process.args(["--ro-bind", "/dev/null"]).arg(path);
        }
    }
    // The new /dev is the one place where a folder can be made without leaving it on the host.
    let workdir = "/dev/shm/work";
    process.args(["--dir", workdir, "--chdir", workdir, "--unsetenv", "OLDPWD", "--"]);
    process.args(command).kill_on_drop(true);
    Ok(process)
}
