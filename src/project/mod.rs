//! A project: its settings, where its files are, and which tasks may be shown.

mod backup;
mod calibration;
mod config;
mod lock;
mod sealing;
mod starter;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use calibration::Calibration;
pub use config::Config;
pub use lock::Lock;
pub use starter::init;

use crate::archive::Archive;
use crate::error::{Context, Error, Result};
use crate::split::read_ids;
use crate::task::{Task, TaskSet};
use crate::trial::Ledger;

pub const CONFIG_FILE: &str = "evolve.toml";

pub struct Project {
    pub root: PathBuf,
    pub config: Config,
    tasks: OnceLock<Result<TaskSet>>,
}

impl Project {
    /// The project that holds this folder, if any does.
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        let folder = folder.canonicalize().context(folder.display())?;
        let Some(root) = folder.ancestors().find(|root| root.join(CONFIG_FILE).exists()) else {
            return Ok(None);
        };
        let mut config = Config::load(&root.join(CONFIG_FILE))?;
        let calibrations = calibration::Calibrations::read(root)?.students;
        config.run.calibrated = calibrations.into_iter().map(|it| (it.student, it.fit.split_above)).collect();
        Ok(Some(Self { root: root.to_owned(), config, tasks: OnceLock::new() }))
    }

    pub fn find(folder: &Path) -> Result<Self> {
        Self::around(folder)?.ok_or_else(|| {
            Error::new(format!("there is no {CONFIG_FILE} in this folder or above it"))
                .hint("run `evolve init`, or name a project with -C DIR")
        })
    }

    pub fn tasks_dir(&self) -> PathBuf {
        self.root.join(&self.config.tasks)
    }

    pub fn harness_dir(&self) -> PathBuf {
        self.root.join("harness")
    }

    pub fn stock_dir(&self) -> PathBuf {
        self.harness_dir().join("blocks")
    }

    pub fn prompts_dir(&self) -> PathBuf {
        self.root.join("teacher-prompts")
    }

    pub fn splits_dir(&self) -> PathBuf {
        self.root.join("splits")
    }

    pub fn archive_dir(&self) -> PathBuf {
        self.root.join("archive")
    }

    pub fn archive(&self) -> Result<Option<Archive>> {
        Archive::open(&self.archive_dir())
    }

    pub fn ledger(&self) -> Result<Ledger> {
        Ledger::open(&self.archive_dir())
    }

    /// Every task, the sealed ones too.
    pub fn tasks(&self) -> Result<&TaskSet> {
        self.tasks.get_or_init(|| TaskSet::load(self.tasks_dir())).as_ref().map_err(Error::clone)
    }

    pub fn tasks_named(&self, ids: &[String]) -> Result<Vec<Arc<Task>>> {
        ids.iter().map(|id| self.tasks()?.get(id)).collect()
    }

    /// The tasks named, or else those of a subset, or else all; never one that is sealed in Test.
    pub fn select(&self, ids: &[String], subset: Option<&str>) -> Result<Vec<Arc<Task>>> {
        let seal = self.seal()?;
        let hidden = |id: &str| seal.as_ref().is_some_and(|seal| seal.hides(id));
        if ids.iter().any(|id| hidden(id)) {
            return Err(sealing::sealed_task());
        }
        let mut tasks = match subset {
            _ if !ids.is_empty() => self.tasks_named(ids)?,
            Some(name) => {
                let list = self.tasks_dir().join(format!("{name}.txt"));
                self.tasks_named(
                    &read_ids(&list).hint("a subset is a file of task ids, NAME.txt, in the tasks folder")?,
                )?
            }
            None => self.tasks()?.tasks.clone(),
        };
        tasks.retain(|task| !hidden(&task.id));
        tasks.sort_by(|a, b| a.id.cmp(&b.id));
        tasks.dedup_by(|a, b| a.id == b.id);
        Ok(tasks)
    }

    /// What a teacher's command must not read.
    pub fn private_dirs(&self) -> Result<Vec<PathBuf>> {
        let mut dirs = vec![self.root.clone(), self.tasks_dir(), self.archive_dir(), self.splits_dir()];
        // A task may be a link to a folder elsewhere.
        dirs.extend(self.tasks()?.tasks.iter().map(|task| task.dir.clone()));
        Ok(dirs)
    }
}
