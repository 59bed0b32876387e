//! Isolated places to run model-written commands, behind one trait.

use std::time::Duration;

use async_trait::async_trait;

use crate::error::Error;

/// One trial's running sandbox. Dropping it removes it.
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Where commands start.
    fn workdir(&self) -> &str;

    /// Runs a script with `bash -c`. Processes that it leaves in the background keep running;
    /// a timeout kills only this command's process group.
    async fn exec(&self, command: Command) -> Result<Output, SandboxError>;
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

#[derive(Debug, Clone)]
pub enum SandboxError {
    /// Something inside the sandbox brought it down, so the agent is to blame.
    Killed,
    /// The engine failed, or the sandbox was removed from outside.
    Rig(Error),
}

/// Makes any text one shell word.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
