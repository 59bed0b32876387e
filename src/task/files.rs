//! A task's files: their identity, and the archives that carry them into a sandbox.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use crate::digest::Hasher;
use crate::error::{Context, Error, Result};
use crate::files::clean_text;
use crate::sandbox::{Archive, walk};

pub fn digest(dir: &Path) -> Result<String> {
    const FOR_PEOPLE: [&str; 3] = ["README.md", ".gitignore", ".git"];
    let mut hasher = Hasher::default();
    for name in walk(dir)?.iter().filter(|name| !FOR_PEOPLE.iter().any(|it| name.starts_with(it))) {
        let path = dir.join(name);
        let metadata = path.symlink_metadata()?;
        hasher.add(name.as_os_str().as_bytes());
        if metadata.is_symlink() {
            hasher.add("link").add(path.read_link()?.as_os_str().as_bytes());
        } else if metadata.is_file() {
            let executable = metadata.permissions().mode() & 0o100 != 0;
            hasher.add(if executable { "program" } else { "file" }).add(std::fs::read(&path)?);
        } else {
            hasher.add("folder");
        }
    }
    Ok(hasher.finish())
}

/// Where `path` leads. A link must not bring the host's files into a sandbox or a prompt.
pub fn inside(dir: &Path, path: &Path) -> Result<PathBuf> {
    let target = path.canonicalize().context(format_args!("cannot read {}", path.display()))?;
    if !target.starts_with(dir.canonicalize()?) {
        return Err(Error::new(format!("{} leads out of the task's folder", path.display()))
            .hint("replace the link with what it points to"));
    }
    Ok(target)
}

pub fn pack(dir: &Path, folders: &[PathBuf]) -> Result<Vec<u8>> {
    let (ignored, _) = Gitignore::new(dir.join(".harborignore"));
    let mut archive = Archive::default();
    for folder in folders {
        inside(dir, folder)?;
        for name in walk(folder)? {
            let path = folder.join(&name);
            if ignored.matched_path_or_any_parents(&path, path.is_dir()).is_ignore() {
                continue;
            }
            // A link to a file elsewhere in the task would dangle in the sandbox.
            let path = if path.is_symlink() && path.is_file() { inside(dir, &path)? } else { path };
            if ["test.sh", "solve.sh", "setup.sh"].iter().any(|script| name == Path::new(script)) {
                archive.add_script(&name, &runnable(std::fs::read(&path)?))?;
            } else {
                archive.add(&path, &name)?;
            }
        }
    }
    archive.finish()
}

/// A script saved on Windows would fail at its first line.
fn runnable(script: Vec<u8>) -> Vec<u8> {
    let from_windows = |text: &&str| {
        text.starts_with('\u{feff}') || text.split('\n').next().is_some_and(|line| line.ends_with('\r'))
    };
    str::from_utf8(&script).ok().filter(from_windows).map(clean_text).map_or(script, String::into_bytes)
}
