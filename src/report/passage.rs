//! A trace as people read it.

use serde::Serialize;
use serde_json::{Value, json};

use crate::agent::Step;
use crate::format::label;
use crate::trial::{Trace, Trial};

#[derive(Debug, Clone, Serialize)]
pub struct Passage {
    pub voice: Voice,
    pub title: String,
    pub body: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Voice {
    /// What the student was given before its task.
    Setup,
    Task,
    Student,
    Tool,
    Error,
    Harness,
    Rig,
    /// Where a child left its parent.
    Fork,
}

impl Passage {
    pub(super) fn new(voice: Voice, title: impl Into<String>, body: &str) -> Self {
        Self { voice, title: title.into(), body: body.trim().to_owned() }
    }

    pub fn of(step: &Step) -> Vec<Self> {
        let only = |voice, title: &str, body: &str| vec![Self::new(voice, title, body)];
        match step {
            Step::Loaded { blocks, .. } => only(Voice::Setup, "loaded", &blocks.join("\n")),
            Step::Start { system, instruction, .. } => {
                vec![Self::new(Voice::Setup, "system", system), Self::new(Voice::Task, "task", instruction)]
            }
            Step::Reply(reply) => only(
                Voice::Student,
                "student",
                &format!("{}\n{}", reply.message.reasoning, reply.message.text),
            ),
            Step::Tool { name, arguments, output, is_error, blocked_by, .. } => {
                let call = arguments
                    .get("command")
                    .and_then(Value::as_str)
                    .map_or_else(|| json!(arguments).to_string(), |command| format!("$ {command}"));
                let (voice, title) = match blocked_by {
                    Some(block) => (Voice::Harness, format!("{name}: blocked by {block}")),
                    None if *is_error => (Voice::Error, format!("{name}: error")),
                    None => (Voice::Tool, name.clone()),
                };
                only(voice, &title, &format!("{call}\n{output}"))
            }
            Step::Notice { text } => only(Voice::Harness, "notice", text),
            Step::Acted { block, event, action, .. } => {
                only(Voice::Harness, &format!("{block} acts on {event}: {}", label(action)), "")
            }
            Step::Plan(entry) => {
                entry.told().map_or(Vec::new(), |(title, body)| only(Voice::Rig, &title, &body))
            }
            Step::End { ending } => only(Voice::Rig, &format!("ending: {}", label(ending)), ""),
        }
    }

    pub fn verifier(trial: &Trial, trace: &Trace) -> Self {
        let reward = trial.reward.map_or("missing".to_owned(), |reward| reward.to_string());
        Self::new(Voice::Rig, format!("verifier: reward {reward}"), &trace.verifier_output)
    }
}
