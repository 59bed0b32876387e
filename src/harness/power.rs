//! Which phase may do what. The static check and the watcher both enforce this one table.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Phase, header};
use crate::format::label;

/// Any block may watch every event but `context`. These are the ways to change something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Power {
    Prompt,
    Send,
    RefuseStop,
    EndRun,
    BlockCalls,
    /// One tool of its own, which does more than end the run.
    WorkingTool,
    /// More than one, or one in place of a built-in.
    Tools,
    Rewrite,
    Shape,
    Exec,
    Context,
}

const POWERS: [(Power, &[Phase], &str); 11] = [
    (Power::Prompt, &[Phase::A], "change the prompt"),
    (Power::Send, &[Phase::A], "send messages"),
    (Power::RefuseStop, &[Phase::A], "refuse to stop"),
    (Power::EndRun, &[Phase::A], "end the run"),
    (Power::BlockCalls, &[Phase::A, Phase::B], "block calls"),
    (Power::WorkingTool, &[Phase::B, Phase::C], "add a tool that is not a completion tool"),
    (Power::Tools, &[Phase::B], "add several tools or replace a built-in one"),
    (Power::Rewrite, &[Phase::B], "rewrite arguments"),
    (Power::Shape, &[Phase::B], "change results"),
    (Power::Exec, &[Phase::B], "run commands"),
    (Power::Context, &[Phase::C], "edit the context"),
];

impl Power {
    fn entry(self) -> (&'static [Phase], &'static str) {
        let (_, phases, words) =
            POWERS.into_iter().find(|(power, ..)| *power == self).expect("every power is listed");
        (phases, words)
    }

    pub fn words(self) -> &'static str {
        self.entry().1
    }

    /// Why a block of this phase may not use the power, if it may not.
    pub fn refusal(self, phase: Phase) -> Option<String> {
        let (owners, words) = self.entry();
        let names: Vec<String> = owners.iter().map(Phase::to_string).collect();
        (!owners.contains(&phase)).then(|| {
            format!("a phase {phase} block may not {words}; that belongs to phase {}", names.join(" or "))
        })
    }
}

/// Why a file cannot be offered in `phase`, going by the phase that it declares.
pub fn out_of_phase(path: &str, source: &str, phase: Phase) -> Option<String> {
    if !path.ends_with(".ts") {
        return Power::Prompt.refusal(phase);
    }
    match header(source, "phase").map(str::parse::<Phase>) {
        Some(Ok(declared)) if declared != phase => {
            Some(format!("it declares phase {declared}, and this is phase {phase}"))
        }
        None if phase != Phase::A => {
            Some(format!("it declares no phase; begin it with the line `// phase: {phase}`"))
        }
        _ => None,
    }
}

/// For the watcher: the refusal of each power that the phase lacks.
pub(super) fn refusals(phase: Phase) -> Map<String, Value> {
    POWERS.iter().filter_map(|(power, ..)| Some((label(power), power.refusal(phase)?.into()))).collect()
}
