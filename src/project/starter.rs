//! Writes a new project from the starter files in the binary.

use std::path::Path;

use super::CONFIG_FILE;
use crate::error::{Context, Error, Result};

const STARTER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/starter.tar"));
/// The settings come last, as they are what makes the folder a project.
const PARTS: [&str; 6] = ["archive", "harness", "splits", "tasks", "teacher-prompts", CONFIG_FILE];

/// Returns the parts that were already there, which are left as they are.
pub fn init(root: &Path) -> Result<Vec<&'static str>> {
    if root.join(CONFIG_FILE).exists() {
        return Err(Error::new(format!("{} is already a project", root.display()))
            .hint("name a new folder: `evolve init DIR`"));
    }
    let write = || -> Result<Vec<&'static str>> {
        std::fs::create_dir_all(root)?;
        let staging = tempfile::Builder::new().prefix(".init").tempdir_in(root)?;
        let mut starter = tar::Archive::new(STARTER);
        starter.set_preserve_mtime(false);
        starter.unpack(staging.path())?;
        std::fs::write(staging.path().join("archive/.gitignore"), "*\n!README.md\n!.gitignore\n")?;
        let (kept, new): (Vec<_>, Vec<_>) =
            PARTS.into_iter().partition(|part| root.join(part).symlink_metadata().is_ok());
        new.into_iter().try_for_each(|part| std::fs::rename(staging.path().join(part), root.join(part)))?;
        Ok(kept)
    };
    write()
        .context(format_args!("cannot write a project in {}", root.display()))
        .hint("name a folder that you can write to")
}
