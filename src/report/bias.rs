//! Why a harness's figure on a split may flatter it.

use serde::{Deserialize, Serialize};

use crate::cycle::{History, Record, Verdict};
use crate::digest;
use crate::harness::Harness;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bias {
    Selected,
    Taught,
    NotHeldOut,
}

impl Bias {
    /// A harness has the biases of every block in it, also as an export or with other blocks left out.
    pub(super) fn of(history: &History, harness: &Harness, split: &str) -> Option<Self> {
        let holds = |record: &&Record| {
            let block = record.path.as_ref().and_then(|path| harness.text(path));
            record.harness.as_deref() == Some(harness.digest())
                || block.is_some_and(|block| Some(digest::of(block)) == record.block_digest)
        };
        let mut origins = history.entries.iter().map(|entry| &entry.record).filter(holds);
        match split {
            "dev" => origins.next().map(|_| Self::Taught),
            "val" | "guard" => {
                origins.any(|record| record.verdict == Verdict::Accepted).then_some(Self::Selected)
            }
            "test" => origins.any(|record| !record.test_held_out).then_some(Self::NotHeldOut),
            _ => None,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Selected => "selected",
            Self::Taught => "taught",
            Self::NotHeldOut => "not held out",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Selected => "the gate kept the harness for its results on these tasks, so they flatter it",
            Self::Taught => "the harness was written from failures on these tasks, so they may flatter it",
            Self::NotHeldOut => "part of the harness was made after Test was opened",
        }
    }
}
