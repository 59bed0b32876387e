//! What the ledger keeps about one trial.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FailureMode, Lane, Replay, Symptoms};
use crate::agent::{Ending, Step};
use crate::digest::Hasher;
use crate::format::label;
use crate::harness::Fault;
use crate::model::{Reply, Timing, Usage};

/// Why a trial was run. Trials are never reused for another purpose, so those that chose the tasks or the
/// harness cannot become evidence about them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Run,
    /// Proves a task with its solution or with no action.
    Check,
    Triage,
    /// Evidence for the teacher, and a candidate's proof that it installs.
    Dev,
    Gate,
    Test,
    /// Bare's side of the opened Test, apart from the other side even when that is bare too.
    TestBaseline,
    #[serde(untagged)]
    Compare(Lane),
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Controller {
    /// The student, in evolve's own agent loop
    #[default]
    Native,
    /// The student, in the Pi coding agent, run inside the sandbox
    Pi,
    /// The student, one step at a time in a plan tree
    Strict,
    /// The task's reference solution
    Oracle,
    /// No action; a harness still loads and may act
    Nop,
}

impl Controller {
    pub fn uses_student(self) -> bool {
        !matches!(self, Self::Oracle | Self::Nop)
    }
}

/// What identifies a trial. Equal keys are never paid for twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub task: String,
    pub task_digest: String,
    pub harness: String,
    pub conditions: String,
    pub purpose: Purpose,
    pub attempt: u32,
}

impl Key {
    pub(super) fn digest(&self) -> String {
        let mut hasher = Hasher::default();
        hasher.add(&self.task).add(&self.task_digest).add(&self.harness).add(&self.conditions);
        hasher.add(label(&self.purpose)).add(self.attempt.to_le_bytes());
        hasher.finish()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// The rig failed, so the trial says nothing about the agent.
    Invalid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub id: String,
    #[serde(flatten)]
    pub key: Key,
    /// How many invalid tries at this attempt came before.
    pub retry: u32,
    pub agent: Controller,
    pub status: Status,
    pub ending: Ending,
    /// `None` when the verifier gave none, which is not the same as 0.
    pub reward: Option<f64>,
    /// Why the trial is invalid, or has no reward.
    pub problem: Option<String>,
    pub block_fault: Option<Fault>,
    /// The agent wrote where the verifier's tests or reward go.
    pub tampered: bool,
    /// Every block that loaded, and how many times it acted.
    pub blocks: BTreeMap<String, u32>,
    /// As if every reply had been live. [`Trial::spent`] gives what was paid.
    pub cost: Cost,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    pub symptoms: Symptoms,
    pub started_at: String,
}

impl Trial {
    /// `None` for an invalid trial.
    pub fn passed(&self) -> Option<bool> {
        (self.status != Status::Invalid).then_some(self.status == Status::Passed)
    }

    pub fn spent(&self) -> Cost {
        self.replay.as_ref().map_or(self.cost, |replay| replay.paid)
    }

    /// Whether it took any of the student's time.
    pub fn asked_student(&self) -> bool {
        self.replay.as_ref().map_or(self.agent.uses_student(), |replay| replay.went_live)
    }

    /// The status that the gate pairs with the parent's.
    pub fn counted_status(&self) -> Status {
        self.replay.as_ref().and_then(|replay| replay.counts_as).unwrap_or(self.status)
    }

    /// The primary mode first; none unless the trial failed.
    pub fn failure_modes(&self) -> Vec<FailureMode> {
        if self.status == Status::Failed { self.symptoms.failure_modes(self.ending) } else { Vec::new() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(flatten)]
    pub timing: Timing,
    /// Prompt tokens that the server had read for the reply before, and read again.
    pub reread_tokens: u64,
    pub tool_ms: u64,
    pub verify_ms: u64,
    /// Sandbox, agent and verifier, without the wait for a turn.
    pub wall_ms: u64,
}

impl Cost {
    /// What the agent spent.
    pub fn of(steps: &[Step]) -> Self {
        let mut read = 0;
        let cost = |step: &Step| match *step {
            Step::Start { .. } => {
                read = 0;
                Self::default()
            }
            Step::Reply(Reply { usage, timing, .. }) => {
                let known = std::mem::replace(&mut read, usage.prompt_tokens).min(usage.prompt_tokens);
                Self {
                    usage,
                    timing,
                    reread_tokens: known.saturating_sub(usage.cached_tokens),
                    ..Self::default()
                }
            }
            Step::Tool { ms, .. } => Self { tool_ms: ms, ..Self::default() },
            _ => Self::default(),
        };
        steps.iter().map(cost).sum()
    }

    pub fn student_seconds(&self) -> f64 {
        self.timing.working().as_secs_f64()
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |mut sum, cost| {
            sum.usage += cost.usage;
            sum.timing += cost.timing;
            sum.reread_tokens += cost.reread_tokens;
            sum.tool_ms += cost.tool_ms;
            sum.verify_ms += cost.verify_ms;
            sum.wall_ms += cost.wall_ms;
            sum
        })
    }
}
