//! What the archive keeps about one cycle.

use serde::{Deserialize, Serialize};

use super::{Appetites, Effort};
use crate::format::{Stored, label};
use crate::gate::{GateConfig, Reason, Tally};
use crate::harness::Phase;
use crate::teacher::{Earlier, Mark};
use crate::trial::Status;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Accepted,
    Rejected,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The phase and its count within the phase, such as `A3`.
    pub cycle: String,
    /// Its place among all the project's cycles, from 1.
    pub number: usize,
    pub phase: Phase,
    pub verdict: Verdict,
    #[serde(with = "reason_or_passed")]
    pub reason: Option<Reason>,
    pub detail: String,
    #[serde(flatten)]
    pub tally: Tally,
    pub teacher: String,
    /// `None` when the reply held no single file.
    pub path: Option<String>,
    pub rationale: String,
    pub block_digest: Option<String>,
    /// `None` when the block could not become part of a harness.
    pub harness: Option<String>,
    pub parent: String,
    pub parent_harness: String,
    pub gate: GateConfig,
    /// False once Test has been opened, as later work may have been steered by it.
    pub test_held_out: bool,
    /// The candidate's own trials.
    pub trials: usize,
    /// What they took of the student's time, and would have taken with no replay.
    pub student_seconds: f64,
    pub student_seconds_if_live: f64,
    pub effort: Effort,
    /// `None` for a candidate that never met its parent on Val.
    pub tokens: Option<Appetites>,
    pub finished_at: String,
}

impl Stored for Record {
    const NAME: &'static str = "cycle record";
    const VERSION: u32 = 1;
}

impl Record {
    pub fn outcome(&self) -> String {
        self.reason.map_or("accepted".to_owned(), |reason| format!("rejected ({})", label(&reason)))
    }

    /// `None` for a candidate that never got as far as a decision on Val.
    pub fn val_evidence(&self) -> Option<String> {
        match self.reason {
            None => Some(format!("{} (selected)", self.tally)),
            Some(reason) => reason.comes_from_val().then(|| self.tally.to_string()),
        }
    }

    pub(super) fn as_earlier(&self) -> Earlier {
        let summary = self
            .path
            .clone()
            .filter(|_| self.reason != Some(Reason::LiftedText))
            .map(|path| (path, self.rationale.clone()));
        Earlier { cycle: self.cycle.clone(), mark: mark(self.reason), summary }
    }
}

pub(super) fn mark(reason: Option<Reason>) -> Mark {
    match reason {
        None => Mark::Accepted,
        Some(reason) if reason.failed_to_install() => Mark::FailedToInstall,
        Some(_) => Mark::Rejected,
    }
}

/// The trials behind a verdict on one task, in order of attempt.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskEvidence {
    pub task: String,
    pub split: String,
    pub parent: Vec<(String, Status)>,
    pub child: Vec<(String, Status)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Evidences {
    pub tasks: Vec<TaskEvidence>,
}

impl Stored for Evidences {
    const NAME: &'static str = "cycle's evidence";
    const VERSION: u32 = 1;
}

/// An accepted cycle gives a word too, so that `reason` is always a string.
mod reason_or_passed {
    use serde::de::IntoDeserializer;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::gate::Reason;

    const PASSED: &str = "passed_gate";

    pub fn serialize<S: Serializer>(reason: &Option<Reason>, serializer: S) -> Result<S::Ok, S::Error> {
        match reason {
            Some(reason) => reason.serialize(serializer),
            None => PASSED.serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Reason>, D::Error> {
        let word = String::deserialize(deserializer)?;
        (word != PASSED).then(|| Reason::deserialize(word.into_deserializer())).transpose()
    }
}
