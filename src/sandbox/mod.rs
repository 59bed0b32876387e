//! Isolated places to run model-written commands, behind one trait.

mod config;
mod confined;
mod engine;
mod environment;
mod local;
mod running;
mod sandboxes;
mod shell;
mod transfer;

use std::time::Duration;

use async_trait::async_trait;

pub use config::{Kind, SandboxConfig};
pub use confined::confined;
pub use environment::{Environment, Healthcheck, Variables};
pub use sandboxes::Sandboxes;
pub use transfer::{pack, upload};

use crate::error::{Error, Result};

/// Where a Linux system keeps its programs.
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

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

    /// Starts another sandbox of the same environment, which nothing has touched.
    async fn fresh(&self) -> Result<Box<dyn Sandbox>, SandboxError>;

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

    /// A script of the rig's own, which must find the system's tools whatever PATH the task has set.
    pub fn housekeeping(role: Role, script: impl Into<String>) -> Self {
        Self { role, env: vec![("PATH".into(), SYSTEM_PATH.into())], ..Self::new(script) }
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

/// Makes any text one shell word.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
