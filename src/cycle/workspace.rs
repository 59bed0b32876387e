//! The user's folder: copied into a sandbox, compared with what comes back, and changed only on request.

use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use git2::FileMode;
use ignore::{IncrementalIgnore, WalkBuilder};

use crate::archive::tree::{self, File, Files};
use crate::digest::Hasher;
use crate::error::{Context, Error, Result};
use crate::files::write_atomic;
use crate::sandbox::{self, Command, Role, Sandbox};

pub(super) const WORKDIR: &str = "/app";
const MAX_BYTES: u64 = 256 << 20;

/// A folder's files as they were when the job began. What git ignores, and `.git` itself, is left out.
pub struct Workspace {
    root: PathBuf,
    left_out: Vec<PathBuf>,
    files: Files,
}

/// Each changed path's new state; `None` if it was deleted.
pub type Changes = Vec<(String, Option<File>)>;

impl Workspace {
    pub fn read(root: &Path, left_out: Vec<PathBuf>) -> Result<Self> {
        let root = root.canonicalize().context(root.display()).hint("name a folder that exists")?;
        let left_out = left_out.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut workspace = Self { root, left_out, files: Files::new() };
        let mut paths = Vec::new();
        let mut bytes = 0;
        for entry in workspace.walker().build() {
            let entry = entry?;
            if entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink()) {
                bytes += entry.metadata()?.len().max(512);
                if bytes > MAX_BYTES {
                    return Err(Error::new(format!("{} holds more than 256 MiB", workspace.root.display()))
                        .hint("run in a smaller folder, or list the large files in .gitignore"));
                }
                paths.push(entry.into_path());
            }
        }
        for path in paths {
            let name = path.strip_prefix(&workspace.root)?.to_str();
            let name = name.ok_or_else(|| {
                Error::new(format!("{path:?} is not a UTF-8 name"))
                    .hint("rename it, or list it in .gitignore")
            })?;
            workspace.files.extend(read_file(&path)?.map(|file| (name.to_owned(), file)));
        }
        Ok(workspace)
    }

    fn walker(&self) -> WalkBuilder {
        let left_out = self.left_out.clone();
        let mut walker = WalkBuilder::new(&self.root);
        walker.hidden(false).require_git(false).parents(false);
        walker.filter_entry(move |entry| {
            entry.file_name() != ".git" && !left_out.iter().any(|path| path == entry.path())
        });
        walker
    }

    pub(super) fn add_to(&self, hasher: &mut Hasher) {
        hasher.add(self.root.as_os_str().as_bytes());
        for (path, file) in &self.files {
            hasher.add(path).add(&file.content).add(u32::from(file.mode).to_le_bytes());
        }
    }

    pub(super) async fn copy_to(&self, sandbox: &dyn Sandbox) -> Result<()> {
        Ok(sandbox::upload(sandbox, Role::Agent, self.pack()?, WORKDIR).await?)
    }

    /// What was done to the copy, also as a patch.
    pub(super) async fn changes_in(&self, sandbox: &dyn Sandbox) -> Result<(Changes, Vec<u8>)> {
        let after = self.download(sandbox).await?;
        let deleted =
            self.files.keys().filter(|path| !after.contains_key(*path)).map(|path| (path.clone(), None));
        let written = after.iter().filter(|(path, file)| self.files.get(*path) != Some(file));
        let changes = deleted.chain(written.map(|(path, file)| (path.clone(), Some(file.clone())))).collect();
        Ok((changes, tree::patch(&self.files, &after)?))
    }

    fn pack(&self) -> Result<Vec<u8>> {
        let mut tar = tar::Builder::new(Vec::new());
        for (path, file) in &self.files {
            let mut header = tar::Header::new_gnu();
            header.set_mode(if file.mode == FileMode::Blob { 0o644 } else { 0o755 });
            header.set_mtime(jiff::Timestamp::now().as_second() as u64 - 1);
            if file.mode == FileMode::Link {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_size(0);
                tar.append_link(&mut header, path, std::ffi::OsStr::from_bytes(&file.content))?;
            } else {
                header.set_size(file.content.len() as u64);
                tar.append_data(&mut header, path, file.content.as_slice())?;
            }
        }
        Ok(tar.into_inner()?)
    }

    /// The archive is read in memory, so nothing that the agent made touches the host before `apply`.
    async fn download(&self, sandbox: &dyn Sandbox) -> Result<Files> {
        let script = format!("tar -cf - --hard-dereference --exclude=.git -C {WORKDIR} . 2>/dev/null");
        let command = Command {
            keep_bytes: 2 * MAX_BYTES as usize,
            timeout: Duration::from_secs(600),
            ..Command::housekeeping(Role::Root, script)
        };
        let output = sandbox.exec(command).await?;
        if !matches!(output.exit_code, Some(0 | 1)) || output.total_bytes > output.bytes.len() as u64 {
            return Err(Error::new("the agent left its folder unreadable, or larger than 512 MiB")
                .hint("nothing was changed; try again"));
        }
        let mut ignored: IncrementalIgnore = self.walker().build_matchers().pop().expect("one root");
        let mut files = Files::new();
        for entry in tar::Archive::new(output.bytes.as_slice()).entries()? {
            let mut entry = entry?;
            let Some(path) = entry.path()?.strip_prefix(".").ok().and_then(Path::to_str).map(str::to_owned)
            else {
                continue;
            };
            let ordinary = Path::new(&path)
                .components()
                .all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")));
            let is_left_out =
                self.left_out.iter().any(|left_out| self.root.join(&path).starts_with(left_out));
            if !ordinary
                || is_left_out
                || (!self.files.contains_key(&path) && ignored.matched(&path, false).is_ignore())
            {
                continue;
            }
            if let Some(target) = entry.link_name_bytes() {
                files.insert(path, File { content: target.into_owned(), mode: FileMode::Link });
            } else if entry.header().entry_type().is_file() {
                let mut file = File { content: Vec::new(), mode: file_mode(entry.header().mode()?) };
                entry.read_to_end(&mut file.content)?;
                files.insert(path, file);
            }
        }
        Ok(files)
    }

    /// Changes nothing unless every file that they touch is still as it was.
    pub fn apply(&self, changes: &Changes) -> Result<()> {
        let is_deleted =
            |path: &Path| changes.iter().any(|(name, file)| file.is_none() && self.root.join(name) == path);
        for (name, _) in changes {
            let path = self.root.join(name);
            let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != self.root);
            let in_the_way =
                folders.find(|folder| folder.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()));
            let unchanged = match in_the_way {
                Some(other) => is_deleted(other),
                None => {
                    !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
                        && read_file(&path)?.as_ref() == self.files.get(name)
                }
            };
            if !unchanged {
                return Err(Error::new(format!(
                    "{name} changed while the agent worked, so nothing was applied"
                ))
                .hint(
                    "save the patch that was printed, and merge it with `git apply --3way` or `patch -p1`",
                ));
            }
        }
        changes
            .iter()
            .try_for_each(|(name, file)| write_file(&self.root.join(name), file.as_ref()).context(name))
    }
}

fn file_mode(permissions: u32) -> FileMode {
    if permissions & 0o100 == 0 { FileMode::Blob } else { FileMode::BlobExecutable }
}

fn read_file(path: &Path) -> Result<Option<File>> {
    let Ok(metadata) = path.symlink_metadata() else { return Ok(None) };
    Ok(Some(if metadata.is_symlink() {
        File { content: path.read_link()?.into_os_string().into_vec(), mode: FileMode::Link }
    } else {
        File {
            content: std::fs::read(path).context(path.display())?,
            mode: file_mode(metadata.permissions().mode()),
        }
    }))
}

fn write_file(path: &Path, file: Option<&File>) -> Result<()> {
    let old = path.symlink_metadata().ok();
    let Some(file) = file else { return Ok(std::fs::remove_file(path)?) };
    if file.mode == FileMode::Link {
        if old.is_some() {
            std::fs::remove_file(path)?;
        }
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        return Ok(std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(&file.content), path)?);
    }
    write_atomic(path, &file.content)?;
    // Who may read and write a file stays as it was.
    let access =
        old.filter(std::fs::Metadata::is_file).unwrap_or(path.metadata()?).permissions().mode() & 0o666;
    let execute = if file.mode == FileMode::BlobExecutable { (access & 0o444) >> 2 } else { 0 };
    Ok(std::fs::set_permissions(path, PermissionsExt::from_mode(access | execute))?)
}
