//! What a task needs from a sandbox.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// Environment variables as a task wrote them: a value may still name a host variable.
pub type Variables = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Environment {
    /// The folder with the Dockerfile, the compose file, or just files for the working directory.
    pub context: Option<PathBuf>,
    /// A prebuilt image, which wins over a Dockerfile.
    pub image: Option<String>,
    pub build_timeout: Option<Duration>,
    /// Overrides the image's working directory.
    pub workdir: Option<String>,
    pub env: Variables,
    /// What the verifier will ask for later, so that a refusal comes before the trial.
    pub verifier_env: Variables,
    /// Whether the task asks for the network. It gets it only if the user allows that too.
    pub network: bool,
    pub cpus: Option<f64>,
    pub memory_mb: Option<u64>,
    pub storage_mb: Option<u64>,
    pub agent_user: Option<String>,
    pub verifier_user: Option<String>,
    pub healthcheck: Option<Healthcheck>,
    /// Folders of the host, and where their contents go once the sandbox has started.
    pub uploads: Vec<(PathBuf, String)>,
    /// Whether the tests expect to be at /verifier as well as /tests, as SkillsBench's do.
    pub verifier_folder: bool,
    /// The other sandboxes that a trial will start, so that they are built before it.
    pub separate_verifiers: Vec<Environment>,
    /// Needs that no sandbox can meet, such as "a GPU".
    pub unsupported: Vec<String>,
}

/// A command that must succeed before the agent starts.
#[derive(Debug, Clone, PartialEq)]
pub struct Healthcheck {
    pub command: String,
    pub interval: Duration,
    pub timeout: Duration,
    /// Failures during this time do not count.
    pub start_period: Duration,
    pub start_interval: Duration,
    pub retries: u32,
}

impl Environment {
    /// An empty working directory and the host's tools.
    pub fn empty(workdir: &str) -> Self {
        Self { workdir: Some(workdir.to_owned()), ..Self::default() }
    }

    /// Whether an image, a Dockerfile or a compose file says what to run.
    pub fn is_described(&self) -> bool {
        self.image.is_some() || self.dockerfile().is_some() || self.compose_file().is_some()
    }

    /// Where the tests go. They run from the first.
    pub fn test_folders(&self) -> &'static [&'static str] {
        if self.verifier_folder { &["/verifier", "/tests"] } else { &["/tests"] }
    }

    pub(super) fn build_timeout(&self) -> Duration {
        self.build_timeout.unwrap_or(Duration::from_secs(600))
    }

    pub(super) fn dockerfile(&self) -> Option<PathBuf> {
        self.context_file("Dockerfile")
    }

    pub(super) fn compose_file(&self) -> Option<PathBuf> {
        self.context_file("docker-compose.yaml")
    }

    fn context_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.context.as_ref()?.join(name)).filter(|path| path.is_file())
    }
}
