//! Starts Pi in the sandbox and talks to it through files, by `Sandbox::exec` alone.
//!
//! So the sandbox needs no network and holds no key, whatever its engine. The bridge appends events to a file
//! and rings a named pipe when it waits for an answer.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Kit, export};
use crate::agent::Job;
use crate::agent::prompt::{HARNESS_DIR, upload_files};
use crate::error::{Context, Error};
use crate::harness::host::Report;
use crate::sandbox::{self, Command, Role, Sandbox, SandboxError};

const DIR: &str = "/tmp/.pi";
const BRIDGE: &str = "src/agent/pi/bridge.ts";
const MAX_BATCH_BYTES: usize = 64 << 20;

/// A line from the bridge.
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The block whose code has control, if any.
    Running {
        block: Option<String>,
    },
    /// What Pi made of the harness's prompts and skills, before any block changed it.
    Prompt {
        system: String,
        instruction: String,
        skills: Vec<String>,
    },
    /// A user message joined the history.
    Said {
        message: Value,
    },
    /// Pi waits for leave to begin a turn.
    Turn,
    /// Pi waits for the answer to this chat completions request.
    Request {
        body: String,
    },
    Result {
        message: Value,
        arguments: Option<Map<String, Value>>,
        exit_code: Option<i32>,
        ms: u64,
    },
    Failed {
        error: String,
    },
    Done,
    /// The process has ended.
    Gone,
    #[serde(untagged)]
    Block(Report),
}

pub struct Channel<'a> {
    sandbox: &'a dyn Sandbox,
    /// The bytes of the events file that have been read.
    read: usize,
}

impl<'a> Channel<'a> {
    pub fn new(sandbox: &'a dyn Sandbox) -> Self {
        Self { sandbox, read: 0 }
    }

    /// `setup` is what the watcher needs to install the blocks.
    pub async fn start(&self, kit: &Kit, job: Job<'_>, mut setup: Value) -> Result<(), SandboxError> {
        let Job { harness, instruction, limits, model, sandbox } = job;
        let archive =
            tokio::fs::read(&kit.path).await.context(format_args!("cannot read {}", kit.path.display()))?;
        sandbox::upload(sandbox, Role::Agent, archive, DIR).await?;
        let files = harness.files().iter().map(|(path, content)| (path.as_str(), content.as_slice()));
        upload_files(sandbox, HARNESS_DIR, files.collect()).await?;

        setup["harnessDir"] = HARNESS_DIR.into();
        setup["toolSeconds"] = limits.tool_seconds.into();
        let profile = model.profile();
        let student = json!({
            "id": "student",
            "name": profile.name,
            "contextWindow": profile.context_window.unwrap_or(128_000),
            "maxTokens": limits.reply_tokens,
        });
        // The bridge takes every request, so the address is never used.
        let provider = json!({"api": "openai-completions", "baseUrl": "http://student.invalid/v1", "apiKey": "none", "models": [student]});
        let models = json!({"providers": {"evolve": provider}}).to_string();
        // Retries are the model client's work, and what becomes of a long history is the harness's.
        let settings = json!({"compaction": {"enabled": false}, "retry": {"enabled": false}}).to_string();
        let setup = setup.to_string();
        let files = [
            (BRIDGE, include_str!("bridge.ts")),
            ("src/harness/host/watch.ts", crate::harness::host::WATCHER),
            ("agent/models.json", &models),
            ("agent/settings.json", &settings),
            ("setup.json", &setup),
            // On standard input, an instruction cannot be taken for an option or a file name.
            ("instruction", instruction),
            ("events", ""),
        ];
        upload_files(sandbox, DIR, files.map(|(path, text)| (path, text.as_bytes())).into()).await?;

        let options = export::options(harness, HARNESS_DIR).join(" ");
        let script = format!(
            r#"command -p mkfifo {DIR}/bell || exit
set -m
PI_CODING_AGENT_DIR={DIR}/agent PI_BRIDGE_DIR={DIR} JITI_FS_CACHE=false \
  {DIR}/pi/run --print --offline --no-session --model evolve/student \
  {options} -e {DIR}/{BRIDGE} <{DIR}/instruction >{DIR}/log 2>&1 &
echo $! >{DIR}/pid"#
        );
        let output = sandbox.exec(Command::new(script)).await?;
        if output.succeeded() {
            Ok(())
        } else {
            Err(Error::new(format!("cannot start Pi: {}", output.text())).into())
        }
    }

    /// Delivers the answer that Pi waits for, if any, and returns what happens within about a second.
    pub async fn exchange(&mut self, answer: Option<Value>) -> Result<Vec<Event>, SandboxError> {
        let mut deliver = "";
        if answer.is_some() {
            deliver = ": >events && cat >answer.part && mv answer.part answer || exit";
            self.read = 0;
        }
        // A container may have no process that reaps, and a zombie still takes signals.
        let script = format!(
            r#"cd {DIR} && [ -p bell ] && exec 3<>bell || exit
{deliver}
read -r -t 0.002 -u 3 || [ "$(wc -c <events)" -gt {read} ] || read -r -t 1 -u 3
read -r pid <pid && read -r state <"/proc/$pid/stat" && [[ $state != *') Z '* ]]
alive=$?
printf '\0'; tail -c +{first} events && exit "$alive""#,
            read = self.read,
            first = self.read + 1,
        );
        let stdin = answer.map_or_default(|answer| answer.to_string().into_bytes());
        let command =
            Command { stdin, keep_bytes: MAX_BATCH_BYTES, ..Command::housekeeping(Role::Agent, script) };
        let output = self.sandbox.exec(command).await?;
        // What the shell itself has to say comes before the NUL.
        let batch = output.bytes.splitn(2, |&byte| byte == 0).nth(1).unwrap_or_default();
        let (mut events, length) = parse(batch);
        self.read += length;
        if !output.succeeded() {
            events.push(Event::Gone);
        }
        Ok(events)
    }

    /// Ends Pi and removes it. Servers that the agent started stay up. Returns the end of what Pi printed.
    pub async fn close(&self) -> String {
        let script = format!(r#"kill -KILL -- "-$(cat {DIR}/pid)" 2>/dev/null; cat {DIR}/log; rm -rf {DIR}"#);
        let timeout = Duration::from_secs(20);
        let command = Command { timeout, keep_bytes: 8000, ..Command::housekeeping(Role::Agent, script) };
        self.sandbox.exec(command).await.map_or_default(|output| output.text())
    }
}

/// The events on the whole lines of `batch`, and the length of those lines. Stray lines are passed over, and a
/// half-written last line is left for the next batch.
fn parse(batch: &[u8]) -> (Vec<Event>, usize) {
    let length = batch.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
    let lines = batch[..length].split(|&byte| byte == b'\n');
    (lines.filter_map(|line| serde_json::from_slice(line).ok()).collect(), length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_and_half_written_lines_cost_no_event() {
        let whole = "added 3 packages\n{\"type\":\"abort\"}\n\n{\"type\":\"done\"}\n";
        let (events, length) = parse(format!("{whole}{{\"type\":\"requ").as_bytes());
        assert!(matches!(events[..], [Event::Block(Report::Abort), Event::Done]), "{events:?}");
        assert_eq!(length, whole.len());
    }
}
