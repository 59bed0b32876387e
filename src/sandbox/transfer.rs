//! Carrying files into a sandbox, as tar archives.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use walkdir::WalkDir;

use super::{Command, Role, Sandbox, SandboxError, quote};
use crate::error::{Context, Error, Result};
use crate::files::read_text;

const MAX_ARCHIVE_BYTES: u64 = 2 << 30;

/// The contents of a folder. Links stay links; owners, times and modes other than "executable" are dropped.
pub fn pack(dir: &Path) -> Result<Vec<u8>> {
    let mut archive = Archive::default();
    for path in walk(dir)? {
        archive.add(&dir.join(&path), &path)?;
    }
    archive.finish()
}

/// Unpacks `tar` in the folder `to`, which is created if needed.
pub async fn upload(sandbox: &dyn Sandbox, role: Role, tar: Vec<u8>, to: &str) -> Result<(), SandboxError> {
    let output = sandbox.exec(unpack(role, tar, to)).await?;
    if output.succeeded() {
        return Ok(());
    }
    Err(Error::new(format!("cannot copy files to {to} in the sandbox: {}", output.text().trim())).into())
}

pub(super) fn unpack(role: Role, tar: Vec<u8>, to: &str) -> Command {
    let to = quote(to);
    let script = format!("[ -d {to} ] || mkdir -p -- {to} && exec tar -xof - -C {to}");
    Command {
        stdin: tar,
        timeout: Duration::from_secs(600),
        keep_bytes: 1000,
        ..Command::housekeeping(role, script)
    }
}

/// Every path under `dir`: relative, sorted, parents first.
pub fn walk(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in WalkDir::new(dir).min_depth(1).sort_by_file_name() {
        let entry = entry.context(format_args!("cannot read {}", dir.display()))?;
        let (path, kind) = (entry.path().strip_prefix(dir)?, entry.file_type());
        if kind.is_file() || kind.is_dir() || kind.is_symlink() {
            paths.push(path.to_owned());
        }
    }
    Ok(paths)
}

/// The paths that a Dockerfile in `context` can copy.
pub(super) fn build_context(context: &Path) -> Result<Vec<PathBuf>> {
    let file = context.join(".dockerignore");
    let text = if file.is_file() { read_text(&file)? } else { String::new() };
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let ignored = docker_patterns(lines).context(file.display())?;
    let mut paths = walk(context)?;
    paths.retain(|path| !ignored.matched_path_or_any_parents(path, false).is_ignore());
    Ok(paths)
}

/// Docker's patterns are git's, except that each is anchored at the top of the context.
pub(super) fn docker_patterns<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        let (negation, pattern) = pattern.strip_prefix('!').map_or(("", pattern), |rest| ("!", rest));
        builder
            .add_line(None, &format!("{negation}/{}", pattern.trim_start_matches("./").trim_matches('/')))?;
    }
    Ok(builder.build()?)
}

/// A tar archive that is the same whenever its contents are.
pub struct Archive {
    builder: tar::Builder<Vec<u8>>,
}

impl Default for Archive {
    fn default() -> Self {
        let mut builder = tar::Builder::new(Vec::new());
        builder.mode(tar::HeaderMode::Deterministic);
        builder.follow_symlinks(false);
        builder.sparse(false);
        Self { builder }
    }
}

impl Archive {
    /// Adds one file, link or folder, without the folder's contents.
    pub fn add(&mut self, source: &Path, name: &Path) -> Result<()> {
        let doing = format!("cannot read {}", source.display());
        let size = source.symlink_metadata().context(&doing)?.len();
        if self.builder.get_ref().len() as u64 + size > MAX_ARCHIVE_BYTES {
            return Err(Error::new(format!("{} takes the files to copy past 2 GiB", source.display()))
                .hint("move large files out of the folder, or into a prebuilt image"));
        }
        self.builder.append_path_with_name(source, name).context(doing)
    }

    /// Adds an executable file.
    pub fn add_script(&mut self, name: &Path, content: &[u8]) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        header.set_mtime(1);
        Ok(self.builder.append_data(&mut header, name, content)?)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.builder.into_inner()?)
    }
}
