//! Brings tasks from elsewhere into a project's task folder.

mod git;
mod jobs;
mod polyglot;
mod registry;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Task;
use super::load::is_name;
use super::set::task_folders;
use crate::error::{Context, Error, Result};
use crate::sandbox::walk;

/// The image for tasks that name none. The local sandbox stands in for it with the host's tools.
const PYTHON_IMAGE: &str = "python:3.12-bookworm";

pub struct Import<'a> {
    /// A folder, a git URL with an optional `#revision`, a Harbor registry file, or a JSON Lines file.
    pub source: &'a str,
    /// Which of a registry's datasets, as `name` or `name@version`.
    pub dataset: Option<&'a str>,
    pub into: &'a Path,
}

#[derive(Debug, Default)]
pub struct Imported {
    pub added: Vec<String>,
    /// Already there, with the same content.
    pub unchanged: Vec<String>,
    pub refused: Vec<(String, Error)>,
}

/// Never overwrites a task. One that cannot be imported does not keep out the others.
pub fn import(&Import { source, dataset, into }: &Import) -> Result<Imported> {
    let path = Path::new(source);
    let is_registry = path.is_file() && path.extension().is_some_and(|extension| extension == "json");
    if dataset.is_some() && !is_registry {
        return Err(Error::new(format!("{source} is not a registry file")).hint("leave out --dataset"));
    } else if !path.exists() && !git::is_url(source) {
        return Err(Error::new(format!("there is no {source}"))
            .hint("name a folder, a git URL, a Harbor registry.json or a JSON Lines file"));
    }
    let mut shelf = Shelf::open(into).context(format_args!("cannot write to {}", into.display()))?;
    if is_registry {
        registry::import(path, dataset, &mut shelf)?;
    } else if path.is_file() {
        jobs::import(path, &mut shelf)?;
    } else if path.is_dir() {
        import_folder(path, &mut shelf)?;
    } else {
        let (url, revision) = source.split_once('#').map_or((source, None), |(url, at)| (url, Some(at)));
        import_folder(git::Checkout::fetch(url, revision)?.path(), &mut shelf)?;
    }
    let Shelf { imported, .. } = shelf;
    if imported.added.is_empty() && imported.unchanged.is_empty() && imported.refused.is_empty() {
        return Err(Error::new(format!("{source} holds no tasks"))
            .hint("a task is a folder with a task.toml or a task.md; name it or the folder above it"));
    }
    Ok(imported)
}

fn import_folder(folder: &Path, shelf: &mut Shelf) -> Result<()> {
    let mut tasks = task_folders(folder)?;
    if tasks.is_empty() && folder.join("tasks").is_dir() {
        tasks = task_folders(&folder.join("tasks"))?;
    }
    if tasks.is_empty() {
        return polyglot::import(folder, shelf);
    }
    for task in tasks {
        shelf.add(&task.file_name().unwrap_or_default().to_string_lossy(), |to| copy_folder(&task, to));
    }
    Ok(())
}

/// The task folder. A task is put together beside it and moved in whole, once it is known to load.
struct Shelf {
    dir: PathBuf,
    staging: tempfile::TempDir,
    imported: Imported,
}

impl Shelf {
    fn open(dir: &Path) -> Result<Self> {
        std::fs::create_dir_all(dir)?;
        let staging = tempfile::Builder::new().prefix(".import").tempdir_in(dir)?;
        Ok(Self { dir: dir.to_owned(), staging, imported: Imported::default() })
    }

    fn add(&mut self, id: &str, write: impl FnOnce(&Path) -> Result<()>) {
        match self.place(id, write) {
            Ok(true) => self.imported.added.push(id.to_owned()),
            Ok(false) => self.imported.unchanged.push(id.to_owned()),
            Err(error) => self.imported.refused.push((id.to_owned(), error)),
        }
    }

    /// Says whether the task is new.
    fn place(&self, id: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<bool> {
        if !is_name(id) {
            return Err(Error::new(format!("{id:?} cannot be a task's name")).hint("use a plain folder name"));
        }
        let staging = tempfile::tempdir_in(&self.staging)?;
        let (staged, place) = (staging.path().join(id), self.dir.join(id));
        write(&staged)?;
        let task = Task::load(&staged).map_err(|error| {
            let hidden = format!("{}/", staging.path().display());
            Error { message: error.message.replace(&hidden, ""), ..error }
        })?;
        if place.symlink_metadata().is_err() {
            std::fs::rename(&staged, &place)?;
            return Ok(true);
        } else if super::files::digest(&place).ok() == Some(task.digest()?) {
            return Ok(false);
        }
        Err(Error::new(format!("{} exists and is different", place.display()))
            .hint("remove it, or import into another folder"))
    }
}

/// Links stay links.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let names = walk(from)?;
    std::fs::create_dir_all(to)?;
    for name in names.iter().filter(|name| !name.starts_with(".git")) {
        let (from, to) = (from.join(name), to.join(name));
        if from.is_symlink() {
            std::os::unix::fs::symlink(from.read_link()?, to)?;
        } else if from.is_dir() {
            std::fs::create_dir(to)?;
        } else {
            std::fs::copy(&from, to).context(format_args!("cannot copy {}", from.display()))?;
        }
    }
    Ok(())
}

/// Whatever starts with `#!` is made executable.
fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    std::fs::write(path, &content)?;
    if content.as_ref().starts_with(b"#!") {
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755))?;
    }
    Ok(())
}

/// A `test.sh` whose reward is 1 if `command` succeeds.
fn test_script(command: &str) -> String {
    format!(
        "#!/bin/bash\n{command}\nreward=$(($? == 0))\nmkdir -p /logs/verifier\necho $reward >/logs/verifier/reward.txt\n"
    )
}
