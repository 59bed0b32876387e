//! Backing up and restoring a project's archive, ledger, traces and splits.

use std::path::Path;

use super::{Lock, Project};
use crate::archive::Archive;
use crate::archive::backup::{Writer, unpack};
use crate::error::{Context, Error, Result};
use crate::files::write_atomic;
use crate::split::Splits;
use crate::trial::{Ledger, ledger};

impl Project {
    /// Safe during a run: whatever points at something is copied before the thing that it points at.
    pub fn back_up(&self, destination: &Path) -> Result<()> {
        let (folder, inside) = (self.archive_dir(), Path::new("archive"));
        let mut backup = Writer::create(destination)?;
        backup.add(Path::new("splits"), &self.splits_dir())?;
        for part in ["HEAD", "refs", "packed-refs", "objects"] {
            backup.add(&inside.join(part), &folder.join(part))?;
        }
        let scratch = tempfile::tempdir()?;
        let snapshot = scratch.path().join(ledger::FILE);
        self.ledger()?.snapshot(&snapshot)?;
        backup.add(&inside.join(ledger::FILE), &snapshot)?;
        backup.add(&inside.join(ledger::TRACES), &folder.join(ledger::TRACES))?;
        backup.finish()
    }

    /// Never replaces recorded work, or splits that differ from the backup's.
    pub fn restore(&self, backup: &Path) -> Result<()> {
        let _lock = Lock::take(&self.root)?;
        let folder = self.archive_dir();
        let has_commits = self.archive()?.map(|archive| archive.is_empty()).transpose()? == Some(false);
        if has_commits || self.ledger()?.totals()?.trials > 0 {
            return Err(Error::new("this project's archive already holds work")
                .hint("move the archive folder away first, or restore into a new project"));
        }
        let staging = tempfile::Builder::new().prefix(".restore").tempdir_in(&self.root)?;
        unpack(backup, staging.path())?;
        let (restored, splits) = (staging.path().join("archive"), staging.path().join("splits"));
        Archive::create(&restored)?.commits().context("the backup")?;
        Ledger::open(&restored)?.totals().context("the backup")?;
        let ours = Splits::read(&self.splits_dir())?;
        if ours.is_some() && ours != Splits::read(&splits)? {
            return Err(Error::new("the lists in splits/ differ from the backup's")
                .hint("move them away first, or restore into a new project"));
        }

        // A seal that is already here may record an opening that the backup is too old to know of.
        for entry in splits.read_dir().into_iter().flatten() {
            let entry = entry?;
            let place = self.splits_dir().join(entry.file_name());
            if entry.path().is_file()
                && (!place.exists()
                    || (ours.is_none() && place.extension().is_some_and(|extension| extension == "txt")))
            {
                write_atomic(&place, std::fs::read(entry.path())?)?;
            }
        }
        // Everything else in the folder stays, and the ledger's own side files go with the ledger that they belong to.
        for suffix in ["-wal", "-shm"] {
            let side_file = folder.join(format!("{}{suffix}", ledger::FILE));
            if side_file.exists() {
                std::fs::remove_file(side_file)?;
            }
        }
        for part in [ledger::TRACES, "objects", "config", "packed-refs", "refs", "HEAD", ledger::FILE] {
            let (from, to) = (restored.join(part), folder.join(part));
            if from.exists() {
                if to.is_dir() {
                    std::fs::remove_dir_all(&to)?;
                }
                std::fs::rename(from, to)?;
            }
        }
        Ok(())
    }
}
