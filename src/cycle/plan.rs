//! What a phase will cost and what it can detect, from the trials measured so far. It runs none.

use std::collections::HashMap;

use serde::Serialize;

use super::History;
use super::measure::INSTALL_TRIALS;
use crate::error::{Error, Result};
use crate::gate::{Forecast, forecast};
use crate::harness::Harness;
use crate::project::Project;
use crate::split::Splits;
use crate::stats::Count;
use crate::trial::{Purpose, Trial};

/// A forecast's work grows with the tasks, so large splits get fewer simulated decisions.
const SIMULATED_TASKS: usize = 8000;
const RUNS: std::ops::RangeInclusive<usize> = 40..=400;
/// Beyond this many Val tasks, more of them is no longer the question.
const LARGEST_VAL: usize = 200;

#[derive(Debug, Serialize)]
pub struct Plan {
    /// The harness that the next cycle starts from.
    pub harness: String,
    pub cycles: usize,
    pub val: usize,
    pub guards: usize,
    pub smallest_val: usize,
    /// The valid trials on Val behind the pass rates.
    pub measured_trials: u32,
    pub pass_at_1: f64,
    /// Wall time of one live trial, divided by the concurrency.
    pub seconds_per_trial: f64,
    /// What this project's candidates paid, as a share of the same trials run live.
    pub share_paid: Option<f64>,
    pub outlooks: Vec<Outlook>,
}

#[derive(Debug, Serialize)]
pub struct Outlook {
    pub val: usize,
    /// In pass@1 on Val, from 0 to 1.
    pub gain: f64,
    #[serde(flatten)]
    pub forecast: Forecast,
    /// For the whole phase, if every block had this gain and none could be replayed.
    pub trials: f64,
    pub hours: f64,
}

pub fn plan(project: &Project, cycles: usize, gains: &[f64], more_val: &[usize]) -> Result<Plan> {
    let no_measurements = |missing: &str| {
        Error::new(format!("a plan is made from measured trials, and there are no {missing} yet"))
    };
    let splits = match project.seal()? {
        Some(seal) => seal.splits,
        None => Splits::read(&project.splits_dir())?
            .ok_or_else(|| no_measurements("splits").hint("run `evolve split`, which measures a baseline"))?,
    };
    let (history, ledger, config) = (History::read(project)?, project.ledger()?, &project.config);
    let best = history.best()?;
    let mut trials = ledger.trials_of(Harness::bare().digest())?;
    trials.extend(ledger.trials_of(best.harness.digest())?);
    trials.retain(|trial| trial.agent.uses_student() && trial.passed().is_some());
    // Time and pass rates hold only for the student and limits that were used last.
    let latest = trials.iter().max_by_key(|trial| &trial.started_at).ok_or_else(|| {
        no_measurements("trials").hint("run `evolve triage`, or `evolve run` on a few Dev tasks")
    })?;
    let student = ledger.conditions(&latest.key.conditions)?.student_digest();
    let mut is_current = HashMap::new();
    for trial in &trials {
        if !is_current.contains_key(&trial.key.conditions) {
            let same = ledger.conditions(&trial.key.conditions)?.student_digest() == student;
            is_current.insert(trial.key.conditions.clone(), same);
        }
    }
    trials.retain(|trial| is_current[&trial.key.conditions]);
    let seconds_per_trial =
        ledger.mean_seconds(&student)?.unwrap_or_default() / config.run.concurrency as f64;

    let counts = passes(&trials, best.harness.digest());
    let measured = |ids: &[String]| -> Vec<Count> {
        ids.iter().map(|id| counts.get(id.as_str()).copied().unwrap_or_default()).collect()
    };
    let (val, guards) = (measured(&splits.val), measured(&splits.guard));
    let dev_trials = (splits.dev.len() * config.teacher.dev_attempts as usize) as f64;
    let outlook = |size: usize, gain: f64| {
        let val: Vec<Count> = val.iter().copied().cycle().take(size).collect();
        let runs = (SIMULATED_TASKS / size.max(1)).clamp(*RUNS.start(), *RUNS.end());
        let forecast = forecast(&config.gate, &val, &guards, gain, runs as u32);
        let parents = 1.0 + cycles.saturating_sub(1) as f64 * forecast.accept_chance;
        let trials = parents * dev_trials
            + forecast.parent_trials
            + cycles as f64 * (INSTALL_TRIALS as f64 + forecast.child_trials);
        Outlook { val: size, gain, forecast, trials, hours: trials * seconds_per_trial / 3600.0 }
    };
    let doubled = [2 * val.len(), 4 * val.len()].into_iter().filter(|size| *size <= LARGEST_VAL);
    let mut sizes = if more_val.is_empty() { doubled.collect() } else { more_val.to_vec() };
    sizes.retain(|size| *size != val.len());
    sizes.insert(0, val.len());

    let rates: Vec<f64> = val
        .iter()
        .filter(|count| count.of > 0)
        .map(|count| f64::from(count.hits) / f64::from(count.of))
        .collect();
    let records = || history.entries.iter().map(|entry| &entry.record);
    let if_live: f64 = records().map(|record| record.student_seconds_if_live).sum();
    Ok(Plan {
        harness: best.name,
        cycles,
        val: val.len(),
        guards: guards.len(),
        smallest_val: config.gate.smallest_val(),
        measured_trials: val.iter().map(|count| count.of).sum(),
        pass_at_1: rates.iter().sum::<f64>() / rates.len().max(1) as f64,
        seconds_per_trial,
        share_paid: (if_live > 0.0)
            .then(|| records().map(|record| record.student_seconds).sum::<f64>() / if_live),
        outlooks: sizes.iter().flat_map(|&size| gains.iter().map(move |&gain| outlook(size, gain))).collect(),
    })
}

/// By task: the best harness's own attempts, or the baseline's where it has none.
fn passes<'a>(trials: &'a [Trial], best: &str) -> HashMap<&'a str, Count> {
    let (mut own, mut baseline) = (HashMap::<&str, Count>::new(), HashMap::<&str, Count>::new());
    for trial in trials {
        let is_own = trial.key.harness == best && trial.key.purpose != Purpose::Triage;
        let counts = if is_own { &mut own } else { &mut baseline };
        counts.entry(&trial.key.task).or_default().add(trial.passed() == Some(true));
    }
    baseline.extend(own);
    baseline
}
