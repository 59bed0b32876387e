//! Keeps the seal in two places, the archive and `splits/`, so that losing either cannot make Test new again.

use std::path::PathBuf;

use super::Project;
use crate::archive::tree::{File, Files};
use crate::archive::{Archive, SEAL};
use crate::error::{Context, Error, Result};
use crate::files::{read_text, write_atomic};
use crate::format::Stored;
use crate::split::{Seal, Splits};

const FILE: &str = "seal.json";

pub(super) fn sealed_task() -> Error {
    Error::new("that task is in the sealed Test split")
        .hint("it can be run and shown after `evolve test open`")
}

impl Project {
    fn seal_path(&self) -> PathBuf {
        self.splits_dir().join(FILE)
    }

    /// The archive is written first and has the last word, except that it cannot undo an opening.
    pub fn seal(&self) -> Result<Option<Seal>> {
        let path = self.seal_path();
        let copy = path
            .exists()
            .then(|| Seal::from_json(read_text(&path)?.as_bytes()).context(path.display()))
            .transpose()?;
        let Some(mut seal) = self.archived_seal()? else {
            return match copy {
                None => Ok(None),
                Some(_) => Err(Error::new("splits/seal.json shows that these splits were sealed, but the archive that recorded it is missing")
                    .hint("bring it back with `evolve archive restore FILE`; other splits need a new project")),
            };
        };
        if let Some(copy) = copy.filter(|copy| copy.splits == seal.splits) {
            let finished = |seal: &Seal| seal.opening.as_ref().map(|opening| opening.result.is_some());
            if finished(&copy) > finished(&seal) {
                seal.opening = copy.opening;
            }
        }
        Ok(Some(seal))
    }

    fn archived_seal(&self) -> Result<Option<Seal>> {
        let Some(archive) = self.archive()? else { return Ok(None) };
        let Some(commit) = archive.tip(SEAL)? else { return Ok(None) };
        Seal::from_json(&archive.file(commit, FILE)?.unwrap_or_default()).map(Some)
    }

    /// The seal, once the lists and the held-out tasks are known to be unchanged.
    pub fn verified_seal(&self) -> Result<Option<Seal>> {
        let Some(seal) = self.seal()? else { return Ok(None) };
        seal.verify(&Splits::read(&self.splits_dir())?.unwrap_or_default(), self.tasks()?)?;
        Ok(Some(seal))
    }

    /// Writes the seal wherever it is not yet as given.
    pub fn record_seal(&self, archive: &Archive, seal: &Seal, message: &str) -> Result<()> {
        let json = seal.to_json();
        if self.archived_seal()?.as_ref() != Some(seal) {
            archive.commit(
                SEAL,
                archive.tip(SEAL)?,
                &Files::from([(FILE.to_owned(), File::plain(json.as_str()))]),
                message,
            )?;
        }
        write_atomic(&self.seal_path(), json)
    }

    pub fn check_visible(&self, task: &str) -> Result<()> {
        if self.seal()?.is_some_and(|seal| seal.hides(task)) { Err(sealed_task()) } else { Ok(()) }
    }
}
