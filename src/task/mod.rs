//! Tasks in Harbor's format, and in SkillsBench's variant of it.

mod environment;
mod files;
pub mod harbor_job;
mod import;
mod instruction;
mod load;
mod manifest;
mod set;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use self::import::{Import, Imported, import};
pub use self::instruction::front_matter;
pub use self::manifest::{Artifact, Combine};
pub use self::set::TaskSet;
use crate::error::{Context, Result};
use crate::sandbox::{Environment, Healthcheck, Variables};

/// A whole task, or one step of a task that has several.
#[derive(Debug, Clone)]
pub struct Task {
    /// The folder's name.
    pub id: String,
    pub dir: PathBuf,
    /// With steps, all their instructions.
    pub instruction: String,
    pub difficulty: String,
    pub category: String,
    /// In seconds, for each step.
    pub agent_timeout: Option<f64>,
    pub environment: Environment,
    /// The folder in the sandbox that holds the task's skills.
    pub skills: Option<String>,
    pub setup: Setup,
    pub verifier: Verifier,
    pub solution: Option<Solution>,
    /// The trial ends after this step unless each reward reaches its value.
    pub min_rewards: BTreeMap<String, f64>,
    pub combine: Combine,
    steps: Vec<Task>,
    digest: Arc<OnceLock<String>>,
}

/// What happens before the agent starts on a step.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    /// Copied to the working directory. Its `setup.sh` then runs.
    pub files: Option<PathBuf>,
    pub healthcheck: Option<Healthcheck>,
}

#[derive(Debug, Clone)]
pub struct Verifier {
    /// Folders to lay over each other. None if the verifier's image holds the tests.
    pub tests: Vec<PathBuf>,
    pub timeout: Duration,
    pub env: Variables,
    /// Commands to run in the agent's sandbox once it has stopped.
    pub collect: Vec<Collect>,
    /// A sandbox of its own, which gets only the artifacts.
    pub separate: Option<Environment>,
    pub artifacts: Vec<Artifact>,
}

#[derive(Debug, Clone)]
pub struct Collect {
    pub command: String,
    pub timeout: Duration,
    pub as_root: bool,
}

#[derive(Debug, Clone)]
pub struct Solution {
    /// The folder with `solve.sh`.
    pub dir: PathBuf,
    /// Where it goes in the sandbox.
    pub place: String,
    pub env: Variables,
}

impl Task {
    /// A task without steps is its own only step.
    pub fn steps(&self) -> &[Task] {
        if self.steps.is_empty() { std::slice::from_ref(self) } else { &self.steps }
    }

    pub fn has_solution(&self) -> bool {
        self.steps().iter().all(|step| step.solution.is_some())
    }

    /// The identity of everything that can affect a trial, wherever the folder is.
    pub fn digest(&self) -> Result<String> {
        if let Some(digest) = self.digest.get() {
            return Ok(digest.clone());
        }
        let digest = files::digest(&self.dir).context(format_args!("cannot read the task {}", self.id))?;
        Ok(self.digest.get_or_init(|| digest).clone())
    }

    /// Some of the task's folders, laid over each other, as a tar archive.
    pub fn pack(&self, folders: &[PathBuf]) -> Result<Vec<u8>> {
        files::pack(&self.dir, folders)
    }
}
