//! Pi's seven tools, and strict mode's four. Each is a script that needs only bash, coreutils, grep and find in the sandbox.

mod bash;
mod edit;
mod file;
mod search;

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Map, Value};

pub use edit::gather_edits;

use crate::model::{ToolCall, ToolSpec};
use crate::sandbox::{Command, Output, Role, Sandbox, SandboxError, quote};

const MAX_LINES: usize = 2000;
const MAX_BYTES: usize = 50 << 10;

#[derive(Debug, Clone, Default)]
pub struct ToolOutput {
    pub text: String,
    pub is_error: bool,
    /// Only `bash` has one.
    pub exit_code: Option<i32>,
    /// The call asks to end the run.
    pub terminate: bool,
}

impl ToolOutput {
    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: true, ..Self::default() }
    }
}

pub struct RecordedCall {
    pub id: String,
    pub name: String,
    pub output: ToolOutput,
}

enum Failure {
    /// The model reads this and may try again.
    Told(String),
    Sandbox(SandboxError),
}

impl From<String> for Failure {
    fn from(text: String) -> Self {
        Self::Told(text)
    }
}

pub struct Tools<'a> {
    sandbox: &'a dyn Sandbox,
    max_bytes: usize,
    /// The time that the call in hand may take.
    timeout: Duration,
    saved_outputs: u32,
    /// In a dry run, the results to give in place of running anything.
    pub recorded: Option<VecDeque<RecordedCall>>,
}

impl<'a> Tools<'a> {
    pub fn new(sandbox: &'a dyn Sandbox, context_window: Option<u32>) -> Self {
        // At three bytes a token, one result then fills about a sixth of the window.
        let max_bytes =
            context_window.map_or(MAX_BYTES, |tokens| (tokens as usize / 2).clamp(1024, MAX_BYTES));
        Self { sandbox, max_bytes, timeout: Duration::ZERO, saved_outputs: 0, recorded: None }
    }

    pub fn specs() -> Vec<ToolSpec> {
        static SPECS: LazyLock<Vec<ToolSpec>> =
            LazyLock::new(|| serde_json::from_str(include_str!("specs.json")).expect("specs.json is valid"));
        SPECS.clone()
    }

    /// Strict mode's own. Its controller does the work of `revert`.
    pub fn strict_specs() -> Vec<ToolSpec> {
        serde_json::from_str(include_str!("strict.json")).expect("strict.json is valid")
    }

    pub async fn run(&mut self, call: &ToolCall, timeout: Duration) -> Result<ToolOutput, SandboxError> {
        if let Some(recorded) = &mut self.recorded {
            let found = std::iter::from_fn(|| recorded.pop_front())
                .find(|it| it.id == call.id && it.name == call.name);
            return found.map(|it| it.output).ok_or(SandboxError::Killed);
        }
        self.timeout = timeout;
        match self.dispatch(&call.name, Arguments(&call.arguments)).await {
            Ok(output) => Ok(output),
            Err(Failure::Told(text)) => Ok(ToolOutput::error(text)),
            Err(Failure::Sandbox(error)) => Err(error),
        }
    }

    async fn dispatch(&mut self, name: &str, arguments: Arguments<'_>) -> Result<ToolOutput, Failure> {
        let text = match name {
            "bash" => return self.bash(arguments).await,
            "read" => self.read(arguments).await?,
            "edit" => self.edit(arguments).await?,
            "write" => self.write(arguments).await?,
            "replace_lines" => self.replace_lines(arguments).await?,
            "append" => self.append(arguments).await?,
            "note" => arguments.text("text").to_owned(),
            "revert" => "The last change is undone.".to_owned(),
            "grep" => self.grep(arguments).await?,
            "find" => self.find(arguments).await?,
            _ => self.ls(arguments).await?,
        };
        Ok(ToolOutput { text, ..ToolOutput::default() })
    }

    async fn exec(&self, command: Command) -> Result<Output, Failure> {
        // The kernel takes no argument over 128 KiB, and none with a NUL in it.
        if command.script.len() > 100_000 {
            return Err("The command is too long. Write long text to a file with the write tool."
                .to_owned()
                .into());
        }
        if command.script.contains('\0') {
            return Err("An argument contains a NUL character.".to_owned().into());
        }
        self.sandbox.exec(Command { timeout: self.timeout, ..command }).await.map_err(Failure::Sandbox)
    }

    /// Runs one of the tools' own scripts. If it fails, what it printed is the error.
    async fn script(&self, command: Command) -> Result<Vec<u8>, Failure> {
        let output = self.exec(command).await?;
        match output.exit_code {
            Some(0) => Ok(output.bytes),
            Some(_) => {
                Err(head(String::from_utf8_lossy(&output.bytes).trim(), self.max_bytes).to_owned().into())
            }
            None => Err(self.timed_out().into()),
        }
    }

    async fn text(&self, script: String) -> Result<String, Failure> {
        Ok(String::from_utf8_lossy_owned(self.script(own(script)).await?))
    }

    fn timed_out(&self) -> String {
        format!("Command timed out after {} seconds", (self.timeout.as_secs_f64() * 10.0).round() / 10.0)
    }
}

fn own(script: String) -> Command {
    Command::housekeeping(Role::Agent, script)
}

/// The whole lines at the start of `text` that fit the limits, or the start of its first line if none does.
fn head(text: &str, max_bytes: usize) -> &str {
    let ends = text.match_indices('\n').map(|(at, _)| at + 1).chain([text.len()]);
    let end = ends.take(MAX_LINES).take_while(|&end| end <= max_bytes).last();
    &text[..end.unwrap_or_else(|| text.floor_char_boundary(max_bytes))]
}

/// A block may have rewritten these since they were checked, so nothing here assumes their types.
#[derive(Clone, Copy)]
struct Arguments<'a>(&'a Map<String, Value>);

impl<'a> Arguments<'a> {
    fn text(self, key: &str) -> &'a str {
        self.0.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    fn flag(self, key: &str) -> bool {
        self.0.get(key).and_then(Value::as_bool).unwrap_or_default()
    }

    fn count(self, key: &str) -> Option<usize> {
        let number = self.0.get(key).and_then(Value::as_f64)?;
        (number >= 1.0).then_some(number.min(1e9) as usize)
    }

    fn path(self) -> &'a str {
        let path = self.text("path");
        Some(path.trim_prefix('@')).filter(|path| !path.is_empty()).unwrap_or(".")
    }

    /// Script lines that set `$path`, which never reads as an option, and `$name`, as the model wrote it.
    fn set_path(self) -> String {
        let name = self.path();
        let path = match name.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("\"$HOME\"{}", quote(rest)),
            _ if name.starts_with('/') => quote(name),
            _ => quote(&format!("./{name}")),
        };
        format!("path={path}; name={}; fail() {{ printf '%s' \"$1\"; exit 1; }}\n", quote(name))
    }
}
