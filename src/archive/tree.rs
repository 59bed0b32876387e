//! Git trees to and from files in memory, and the patch between two sets of files.

use std::collections::BTreeMap;

use git2::{DiffFormat, DiffOptions, FileMode, Oid, Repository, Tree};

use crate::error::Result;

pub type Files = BTreeMap<String, File>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    /// A link's content is its target.
    pub content: Vec<u8>,
    pub mode: FileMode,
}

impl File {
    pub fn plain(content: impl Into<Vec<u8>>) -> Self {
        Self { content: content.into(), mode: FileMode::Blob }
    }
}

pub fn write<'r>(repository: &'r Repository, files: &Files) -> Result<Tree<'r>> {
    let entries: Vec<(&str, &File)> = files.iter().map(|(path, file)| (path.as_str(), file)).collect();
    Ok(repository.find_tree(write_folder(repository, entries)?)?)
}

fn write_folder(repository: &Repository, entries: Vec<(&str, &File)>) -> Result<Oid> {
    let mut builder = repository.treebuilder(None)?;
    let mut folders: BTreeMap<&str, Vec<(&str, &File)>> = BTreeMap::new();
    for (path, file) in entries {
        match path.split_once('/') {
            Some((folder, rest)) => folders.entry(folder).or_default().push((rest, file)),
            None => drop(builder.insert(path, repository.blob(&file.content)?, file.mode.into())?),
        }
    }
    for (name, entries) in folders {
        builder.insert(name, write_folder(repository, entries)?, FileMode::Tree.into())?;
    }
    Ok(builder.write()?)
}

pub(super) fn read(repository: &Repository, tree: Oid) -> Result<Files> {
    let mut files = Files::new();
    for entry in &repository.find_tree(tree)? {
        let name = String::from_utf8_lossy(entry.name_bytes());
        if entry.filemode() == i32::from(FileMode::Tree) {
            files.extend(
                read(repository, entry.id())?
                    .into_iter()
                    .map(|(path, file)| (format!("{name}/{path}"), file)),
            );
        } else {
            files.insert(name.into_owned(), File::plain(repository.find_blob(entry.id())?.content()));
        }
    }
    Ok(files)
}

/// A patch that `git apply` takes, with binary files, links and modes.
pub fn patch(before: &Files, after: &Files) -> Result<Vec<u8>> {
    let changed = |ours: &Files, theirs: &Files| -> Files {
        ours.iter()
            .filter(|(path, file)| theirs.get(*path) != Some(file))
            .map(|(path, file)| (path.clone(), file.clone()))
            .collect()
    };
    let scratch = tempfile::tempdir()?;
    let repository = Repository::init_bare(scratch.path())?;
    let (old, new) =
        (write(&repository, &changed(before, after))?, write(&repository, &changed(after, before))?);
    let diff =
        repository.diff_tree_to_tree(Some(&old), Some(&new), Some(DiffOptions::new().show_binary(true)))?;
    let mut patch = Vec::new();
    diff.print(DiffFormat::Patch, |_, _, line| {
        if matches!(line.origin(), '+' | '-' | ' ') {
            patch.push(line.origin() as u8);
        }
        patch.extend_from_slice(line.content());
        true
    })?;
    Ok(patch)
}
