//! The noise floor: how often each task passes when nothing changes, as `compare H H` last measured it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::Result;
use crate::stats::Count;
use crate::task::Task;
use crate::trial::{Ledger, Runner, Trial};

/// A guard that fails three times running by chance more often than this would look lost for no reason.
const MOST_CHANCE_LOSSES: f64 = 0.05;

fn note_name(harness: &str, task_digest: &str, conditions: &str) -> String {
    format!("noise floor {harness} {task_digest} {conditions}")
}

/// Takes the trials of both sides of a harness against itself.
pub fn keep_noise_floor(ledger: &Ledger, trials: &[Trial]) -> Result<()> {
    let mut floors: BTreeMap<String, Count> = BTreeMap::new();
    for trial @ Trial { key, .. } in trials {
        if let Some(passed) = trial.passed() {
            floors.entry(note_name(&key.harness, &key.task_digest, &key.conditions)).or_default().add(passed);
        }
    }
    floors.iter().try_for_each(|(name, passes)| ledger.set_note(name, Some(passes)))
}

/// The guards that can tell a loss from noise. `ancestors` are the parent and those before it, nearest first.
pub(super) async fn steady_guards(
    runner: &Runner,
    ancestors: &[&str],
    guards: Vec<Arc<Task>>,
) -> Result<Vec<Arc<Task>>> {
    let (mut steady, mut noisy) = (Vec::new(), Vec::new());
    for guard in guards {
        let (digest, conditions) =
            (guard.digest()?, runner.rig.conditions(&guard, runner.rig.run.agent).await?.digest());
        let mut floors = ancestors
            .iter()
            .map(|harness| runner.ledger.note::<Count>(&note_name(harness, &digest, &conditions)));
        match floors.find_map(Result::transpose).transpose()? {
            Some(passes)
                if (1.0 - f64::from(passes.hits) / f64::from(passes.of)).powi(3) > MOST_CHANCE_LOSSES =>
            {
                noisy.push(format!("{} ({passes})", guard.id))
            }
            _ => steady.push(guard),
        }
    }
    if !noisy.is_empty() {
        runner.note(format!(
            "These guards fail too often with no change, and are left out: {}.",
            noisy.join(", ")
        ));
    }
    Ok(steady)
}
