//! Fetches one revision with the user's own git, which has their logins and proxy settings.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Context, Error, Result};

pub fn is_url(source: &str) -> bool {
    source.contains("://") || source.split_once(':').is_some_and(|(host, _)| host.contains('@'))
}

/// Removed when dropped.
pub struct Checkout {
    path: PathBuf,
    _parent: tempfile::TempDir,
}

impl Checkout {
    pub fn fetch(url: &str, revision: Option<&str>) -> Result<Self> {
        let parent = tempfile::tempdir()?;
        // A repository that is one task gives it its name.
        let name = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
        let path = parent.path().join(name.filter(|name| super::is_name(name)).unwrap_or("task"));
        std::fs::create_dir(&path)?;
        let fetch = || {
            git(&path, &["init", "--quiet"])?;
            git(&path, &["fetch", "--quiet", "--depth=1", "--", url, revision.unwrap_or("HEAD")])?;
            git(&path, &["checkout", "--quiet", "FETCH_HEAD"])
        };
        fetch()
            .context(format_args!("cannot fetch {url}"))
            .hint("check the URL; a revision is a branch, a tag or a whole commit id")?;
        Ok(Self { path, _parent: parent })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

fn git(folder: &Path, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new("git");
    command.current_dir(folder).stdin(Stdio::null()).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    // A transfer that stalls for a minute fails, and no file's content depends on the machine.
    command.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60", "-c", "core.autocrlf=false"]);
    let output = command.args(arguments).output().context("cannot run git").hint("install git")?;
    if !output.status.success() {
        return Err(Error::new(
            String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("git failed"),
        ));
    }
    Ok(())
}
