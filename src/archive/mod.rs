//! The lineage, kept in an ordinary bare git repository.
//!
//! `main` holds the accepted harnesses, `rejected/<cycle>` each rejected candidate, and `seal` the seal.
//! Each entry is made by one ref update, so a kill leaves it whole or absent.

pub mod backup;
pub mod tree;

use std::path::Path;

use git2::{Commit, ErrorCode, Oid, Repository, RepositoryInitOptions, Signature};

use crate::error::{Context, Result};
use tree::Files;

pub const MAIN: &str = "refs/heads/main";
pub const SEAL: &str = "refs/heads/seal";
const REJECTED: &str = "refs/heads/rejected/";
const RESTORE_HINT: &str =
    "check it with `git -C archive fsck`, or move it away and run `evolve archive restore FILE`";
const WRITE_HINT: &str = "free some disk space, then run the command again";

pub fn rejected_ref(cycle: &str) -> String {
    format!("{REJECTED}{cycle}")
}

pub struct Archive(Repository);

impl Archive {
    /// `None` if nothing was ever archived in this folder.
    pub fn open(folder: &Path) -> Result<Option<Self>> {
        if !folder.join("HEAD").exists() {
            return Ok(None);
        }
        let repository =
            Repository::open_bare(folder).context("cannot open the archive").hint(RESTORE_HINT)?;
        Ok(Some(Self(repository)))
    }

    /// Opens the archive for writing, making it if needed. The caller holds the project's lock, so any lock
    /// file of git's was left by a kill.
    pub fn create(folder: &Path) -> Result<Self> {
        let refs = walkdir::WalkDir::new(folder.join("refs")).into_iter();
        for entry in refs.chain(walkdir::WalkDir::new(folder).max_depth(1)).flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "lock") {
                std::fs::remove_file(entry.path())?;
            }
        }
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false).initial_head("main")?;
        let repository =
            Repository::init_opts(folder, &options).context("cannot make the archive").hint(RESTORE_HINT)?;
        repository.config()?.set_bool("core.fsyncObjectFiles", true)?;
        Ok(Self(Repository::open_bare(folder)?))
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.0.references()?.next().is_none())
    }

    pub fn tip(&self, reference: &str) -> Result<Option<Oid>> {
        match self.0.refname_to_id(reference) {
            Ok(commit) => Ok(Some(commit)),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error).context("cannot read the archive").hint(RESTORE_HINT),
        }
    }

    pub fn commit(&self, reference: &str, parent: Option<Oid>, files: &Files, message: &str) -> Result<Oid> {
        let tree = tree::write(&self.0, files).context("cannot write to the archive").hint(WRITE_HINT)?;
        let parent = parent.map(|parent| self.find(parent)).transpose()?;
        let signature = Signature::now("evolve", "evolve@localhost")?;
        let parents: Vec<&Commit> = parent.iter().collect();
        self.0
            .commit(Some(reference), &signature, &signature, message, &tree, &parents)
            .context("cannot write to the archive")
            .hint(WRITE_HINT)
    }

    /// The main line from its root, then every rejected candidate.
    pub fn commits(&self) -> Result<Vec<Oid>> {
        let mut commits = Vec::new();
        let mut next = self.tip(MAIN)?;
        while let Some(commit) = next {
            commits.push(commit);
            next = self.find(commit)?.parent_ids().next();
        }
        commits.reverse();
        for reference in self.0.references_glob(&format!("{REJECTED}*"))? {
            commits.extend(reference?.target());
        }
        Ok(commits)
    }

    pub fn file(&self, commit: Oid, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(object) = self.entry(commit, path)? else { return Ok(None) };
        Ok(Some(
            self.0
                .find_blob(object)
                .context("cannot read the archive")
                .hint(RESTORE_HINT)?
                .content()
                .to_vec(),
        ))
    }

    /// Every file below a folder, by its path within that folder.
    pub fn folder(&self, commit: Oid, path: &str) -> Result<Files> {
        let Some(object) = self.entry(commit, path)? else { return Ok(Files::new()) };
        tree::read(&self.0, object).context("cannot read the archive").hint(RESTORE_HINT)
    }

    fn entry(&self, commit: Oid, path: &str) -> Result<Option<Oid>> {
        let tree = self.find(commit)?.tree().context("cannot read the archive").hint(RESTORE_HINT)?;
        match tree.get_path(Path::new(path)) {
            Ok(entry) => Ok(Some(entry.id())),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error).context("cannot read the archive").hint(RESTORE_HINT),
        }
    }

    fn find(&self, commit: Oid) -> Result<Commit<'_>> {
        self.0.find_commit(commit).context("cannot read the archive").hint(RESTORE_HINT)
    }
}
