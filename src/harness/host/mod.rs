//! Runs a harness's extensions in-process, with no file, network or process access of their own.

mod engine;
pub mod wire;

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::engine::{Answer, Engine, TIME_PER_CALL};
use super::inspect::{EVENTS, check};
use super::{Action, Fault, FaultKind, Harness, power};
use crate::error::Error;
use crate::model::{ToolCall, ToolSpec};
use crate::sandbox::{Command, Sandbox, SandboxError, quote};

/// The source of the layer between a block and Pi's API, which real Pi is given too.
pub const WATCHER: &str = include_str!("watch.ts");

/// What blocks are told about the trial, on the `evolve:budget` channel of `pi.events`.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    pub turns: u32,
    pub tokens: u64,
    pub seconds: f64,
    pub native_tools: bool,
}

/// Something that happened on the JavaScript side.
#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Report {
    Loaded { block: String },
    Subscribed { event: String },
    Tool { spec: ToolSpec, sequential: bool },
    Acted { block: String, event: String, action: Action, call: Option<String> },
    Message { message: Value, delivery: Delivery },
    Abort,
    Fault(Fault),
}

impl Report {
    pub fn loaded_block(&self) -> Option<&str> {
        if let Self::Loaded { block } = self { Some(block) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Delivery {
    /// Before the next request, which it forces.
    Steer,
    /// When the agent would otherwise stop.
    FollowUp,
    /// At the end of the turn, without forcing another.
    Quiet,
}

/// Why the host cannot go on.
#[derive(Debug)]
pub enum Halt {
    Block(Fault),
    Sandbox(SandboxError),
    Rig(Error),
}

pub struct Host<'a> {
    /// `None` when the harness has no extensions.
    engine: Option<Engine>,
    /// `None` in a rehearsal, where every command succeeds and does nothing.
    sandbox: Option<&'a dyn Sandbox>,
    subscribed: HashSet<String>,
    /// What blocks have done since the caller last took these.
    pub reports: Vec<Report>,
    /// The value of `ctx.getContextUsage()`.
    pub context_usage: Value,
    /// The time that the commands of one event may take together.
    pub exec_time: Duration,
}

impl<'a> Host<'a> {
    pub fn new(sandbox: Option<&'a dyn Sandbox>) -> Self {
        Self {
            engine: None,
            sandbox,
            subscribed: HashSet::new(),
            reports: Vec::new(),
            context_usage: Value::Null,
            exec_time: Duration::from_secs(60),
        }
    }

    pub async fn load(&mut self, harness: &Harness, budget: Budget) -> Result<(), Halt> {
        let setup = setup(harness, budget).map_err(Halt::Block)?;
        let checked = harness.extensions().map(|(path, source)| Ok((path.to_owned(), check(path, source)?)));
        let blocks = checked.collect::<Result<Vec<_>, _>>().map_err(Halt::Block)?;
        if !blocks.is_empty() {
            self.engine = Some(Engine::spawn(blocks).map_err(|error| Halt::Rig(error.into()))?);
            self.call("load", setup).await?;
        }
        Ok(())
    }

    pub fn listens(&self, event: &str) -> bool {
        self.subscribed.contains(event)
    }

    /// Fires an event, and returns it with the handlers' results folded in.
    pub async fn emit(&mut self, name: &str, mut event: Value) -> Result<Value, Halt> {
        if !self.listens(name) {
            return Ok(event);
        }
        event["type"] = name.into();
        self.call("event", json!({"event": event})).await
    }

    /// Runs a tool that a block registered.
    pub async fn run_tool(&mut self, call: &ToolCall) -> Result<Value, Halt> {
        self.call("tool", json!({"name": call.name, "id": call.id, "params": call.arguments})).await
    }

    async fn call(&mut self, kind: &str, mut call: Value) -> Result<Value, Halt> {
        let stopped = || Halt::Rig(Error::new("the JavaScript engine stopped"));
        let engine = self.engine.as_mut().ok_or_else(stopped)?;
        call["type"] = kind.into();
        call["cwd"] = self.sandbox.map_or("/app", Sandbox::workdir).into();
        call["usage"] = self.context_usage.clone();
        let deadline = tokio::time::Instant::now() + self.exec_time;
        let mut next = call;
        loop {
            engine.calls.send(next.to_string()).map_err(|_| stopped())?;
            // The engine cannot be interrupted inside a built-in function, so it may have to be left behind.
            let Ok(answer) = tokio::time::timeout(TIME_PER_CALL * 2, engine.answers.recv()).await else {
                return Err(Halt::Block(engine.fault(FaultKind::EndlessLoop, "it never returned")));
            };
            let bad_value = |engine: &Engine, error| {
                Halt::Block(engine.fault(FaultKind::Threw, &format!("it gave the host a bad value: {error}")))
            };
            match answer.ok_or_else(stopped)? {
                Answer::Exec(request) => {
                    let request = serde_json::from_str(&request).map_err(|error| bad_value(engine, error))?;
                    let time_left = deadline - tokio::time::Instant::now();
                    next = match self.sandbox {
                        Some(sandbox) => exec(sandbox, request, time_left).await.map_err(Halt::Sandbox)?,
                        None => json!({"stdout": "", "stderr": "", "code": 0, "killed": false}),
                    };
                }
                Answer::Done(reports, result) => {
                    for report in reports {
                        match report {
                            Report::Subscribed { event } => drop(self.subscribed.insert(event)),
                            other => self.reports.push(other),
                        }
                    }
                    let result = result.map_err(Halt::Block)?;
                    return serde_json::from_str(&result).map_err(|error| bad_value(engine, error));
                }
            }
        }
    }
}

/// What the watcher needs to install a harness's extensions, in either agent.
pub fn setup(harness: &Harness, budget: Budget) -> Result<Value, Fault> {
    let block = |(path, source)| {
        Ok(json!({"path": path, "refusals": power::refusals(check(path, source)?.info.phase)}))
    };
    let blocks = harness.extensions().map(block).collect::<Result<Vec<_>, Fault>>()?;
    Ok(json!({"blocks": blocks, "events": EVENTS, "budget": budget}))
}

#[derive(Deserialize)]
struct ExecRequest {
    argv: Vec<String>,
    cwd: Option<String>,
    ms: Option<f64>,
}

async fn exec(
    sandbox: &dyn Sandbox,
    request: ExecRequest,
    time_left: Duration,
) -> Result<Value, SandboxError> {
    let word = |text: &str| quote(&text.replace('\0', ""));
    let argv = request.argv.iter().map(|text| word(text)).collect::<Vec<_>>().join(" ");
    let cwd = word(request.cwd.as_deref().unwrap_or("."));
    // A sandbox has one output stream, so standard error follows the rest after a NUL.
    let script = format!(
        r#"{{ errors=$({{ cd -- {cwd} && exec -- {argv}; }} 2>&1 >&3 3>&-); code=$?; }} 3>&1; printf '\0%s' "$errors"; exit $code"#
    );
    let asked = request.ms.filter(|&ms| ms > 0.0).and_then(|ms| Duration::try_from_secs_f64(ms / 1e3).ok());
    let timeout = asked.map_or(time_left, |asked| asked.min(time_left));
    let output = sandbox.exec(Command { timeout, ..Command::new(script) }).await?;
    let text = String::from_utf8_lossy(&output.bytes);
    let (stdout, stderr) = text.rsplit_once('\0').unwrap_or((&text, ""));
    let code = output.exit_code;
    Ok(json!({"stdout": stdout, "stderr": stderr, "code": code.unwrap_or(1), "killed": code.is_none()}))
}
