//! What happens in a trial, one step at a time. A trace file holds these in order.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::strict::Entry;
use crate::harness::{Action, Harness};
use crate::model::{Reply, ToolSpec};

/// The output recorded for a call that the trial did not outlive.
pub(super) const UNFINISHED_CALL: &str = "The trial ended during this call.";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Step {
    /// The proof that the harness is in force: the digest and paths of the files that really loaded.
    Loaded {
        harness: String,
        blocks: Vec<String>,
    },
    Start {
        system: String,
        instruction: String,
        tools: Vec<ToolSpec>,
        workdir: String,
    },
    Reply(Reply),
    Tool {
        call_id: String,
        name: String,
        /// As run, after any rewriting.
        arguments: Map<String, Value>,
        /// As the model saw it.
        output: String,
        is_error: bool,
        exit_code: Option<i32>,
        /// The block that stopped the call from running.
        blocked_by: Option<String>,
        ms: u64,
    },
    /// Text that a block or the agent put into the history as a user message.
    Notice {
        text: String,
    },
    /// A block changed something. `turn` counts the replies so far.
    Acted {
        block: String,
        event: String,
        action: Action,
        turn: u32,
    },
    /// An entry in strict mode's log.
    Plan(Entry),
    End {
        ending: Ending,
    },
}

impl Step {
    pub fn reply(&self) -> Option<&Reply> {
        if let Self::Reply(reply) = self { Some(reply) } else { None }
    }

    pub(crate) fn loaded(harness: &Harness, blocks: Vec<String>) -> Self {
        Self::Loaded { harness: harness.digest_with_only(&blocks), blocks }
    }
}

/// How the agent stopped. The verifier decides whether it passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The model ended its turn with no call, or a completion tool ended the run.
    Finished,
    /// A block aborted the run.
    Aborted,
    TurnLimit,
    TokenLimit,
    TimeLimit,
    ContextOverflow,
    KilledSandbox,
    /// A block threw, hung or ran out of memory.
    BlockFault,
    /// The model server or the sandbox engine failed.
    RigFault,
}
