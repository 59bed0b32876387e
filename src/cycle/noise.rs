//! The noise floor: how often each task passes when nothing changes, as `compare H H` last measured it.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::stats::Count;
use crate::trial::{Ledger, Trial};

fn note_name(task_digest: &str, conditions: &str) -> String {
    format!("noise floor {task_digest} {conditions}")
}

/// Takes the trials of both sides of a harness against itself.
pub fn keep_noise_floor(ledger: &Ledger, trials: &[Trial]) -> Result<()> {
    let mut floors: BTreeMap<String, Count> = BTreeMap::new();
    for trial in trials {
        if let Some(passed) = trial.passed() {
            floors.entry(note_name(&trial.key.task_digest, &trial.key.conditions)).or_default().add(passed);
        }
    }
    floors.iter().try_for_each(|(name, passes)| ledger.set_note(name, Some(passes)))
}
