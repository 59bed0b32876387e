//! Isolated places to run model-written commands, behind one trait.

mod config;
mod confined;
mod docker;
mod engine;
mod environment;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod local;
mod owner;
mod running;
mod sandboxes;
mod shell;
mod transfer;
mod users;

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;

pub use config::{Kind, KubernetesConfig, SandboxConfig};
pub use confined::confined;
pub use environment::{Environment, Healthcheck, Variables};
pub use sandboxes::Sandboxes;
pub use transfer::{Archive, pack, upload, walk};

use crate::error::{Error, Result};

/// Where a Linux system keeps its programs.
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Stops a fork bomb well before the host suffers.
const MAX_PROCESSES: u32 = 4096;

/// One trial's running sandbox. Dropping it removes it.
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Where commands start.
    fn workdir(&self) -> &str;

    /// Runs a script with `bash -c`. Processes that it leaves in the background keep running;
    /// a timeout kills only this command's process group.
    async fn exec(&self, command: Command) -> Result<Output, SandboxError>;

    /// Fills in the host variables that a task asks for and the user has allowed.
    fn resolve(&self, variables: &Variables) -> Result<Vec<(String, String)>>;

    /// What the image had at /tests when the sandbox started, as a tar archive.
    fn image_tests(&self) -> Option<&[u8]>;

    /// Starts a second sandbox under the same settings. The two share nothing.
    async fn start_another(&self, environment: &Environment) -> Result<Box<dyn Sandbox>, SandboxError>;

    /// Ends every process and removes the sandbox, within a bounded time.
    async fn stop(&self);
}

/// Who a command runs as.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Agent,
    Verifier,
    /// The rig's own housekeeping.
    Root,
}

#[derive(Debug, Clone)]
pub struct Command {
    pub script: String,
    pub role: Role,
    pub stdin: Vec<u8>,
    pub env: Vec<(String, String)>,
    pub timeout: Duration,
    /// Only this many bytes from the end of the output are kept.
    pub keep_bytes: usize,
}

impl Command {
    pub fn new(script: impl Into<String>) -> Self {
        Self {
            script: script.into(),
            role: Role::Agent,
            stdin: Vec::new(),
            env: Vec::new(),
            timeout: Duration::from_secs(60),
            keep_bytes: 1 << 20,
        }
    }

    /// A script of the rig's own, which must work and stay quiet whatever variables the task has set.
    pub fn housekeeping(role: Role, script: impl Into<String>) -> Self {
        let env = [("PATH", SYSTEM_PATH), ("LC_ALL", "C"), ("BASH_ENV", "")];
        Self { role, env: env.map(|(name, value)| (name.into(), value.into())).into(), ..Self::new(script) }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Output {
    /// Standard output and standard error, as they were interleaved.
    pub bytes: Vec<u8>,
    /// How much was printed, kept or not.
    pub total_bytes: u64,
    /// `None` when the command timed out.
    pub exit_code: Option<i32>,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.exit_code == Some(0)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

#[derive(Debug, Clone)]
pub enum SandboxError {
    /// Something inside the sandbox brought it down, so the agent is to blame.
    Killed,
    /// The engine failed, or the sandbox was removed from outside.
    Rig(Error),
}

impl From<Error> for SandboxError {
    fn from(error: Error) -> Self {
        Self::Rig(error)
    }
}

impl From<SandboxError> for Error {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Killed => Self::new("the sandbox was brought down from inside"),
            SandboxError::Rig(error) => error,
        }
    }
}

fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|it| it.is_absolute() && it.is_file())
}

/// An absolute path without `.` or `..`, which cannot climb above its root.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => drop(normal.pop()),
            _ => {}
        }
    }
    normal
}

/// Makes any text one shell word.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
