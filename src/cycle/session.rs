//! A project opened for work that runs trials or writes to the archive.

use crate::archive::Archive;
use crate::error::Result;
use crate::project::{Lock, Project};
use crate::trial::{Allowance, Events, Runner};

pub struct Session {
    pub project: Project,
    pub runner: Runner,
    pub archive: Archive,
    _lock: Lock,
}

impl Session {
    pub fn open(project: Project, allowance: Allowance, events: Events) -> Result<Self> {
        let lock = Lock::take(&project.root)?;
        project.verified_seal()?;
        let archive = Archive::create(&project.archive_dir())?;
        let runner = Runner::new(project.config.rig(events), project.ledger()?, allowance);
        Ok(Self { project, runner, archive, _lock: lock })
    }

    /// For work on every task, which must not pass over some in silence.
    pub fn note_unreadable(&self) -> Result<()> {
        let broken = self.project.tasks()?.broken.len();
        if broken > 0 {
            self.runner.note(format!(
                "{broken} tasks cannot be read, and are left out. `evolve tasks list` names them."
            ));
        }
        Ok(())
    }
}
