//! Several harnesses on the same tasks at the same time, and their attempts in pairs.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::harness::Harness;
use crate::stats::{Comparison, Count};
use crate::task::Task;
use crate::trial::{Controller, Purpose, Runner, Spec, Trial};

/// The `k` of pass@k and pass^k, where there are that many attempts.
pub const REPORTED_K: u32 = 3;

pub type Trials<'a> = Vec<&'a Trial>;

/// One side. Each has a purpose of its own, which keeps it apart from an identical side.
#[derive(Debug, Clone)]
pub struct Arm {
    pub harness: Harness,
    pub agent: Controller,
    pub racers: u32,
    pub purpose: Purpose,
}

impl Arm {
    pub fn spec(&self, runner: &Runner, task: &Arc<Task>, attempt: u32) -> Spec {
        Spec {
            agent: self.agent,
            racers: self.racers,
            ..runner.spec(task, &self.harness, self.purpose, attempt)
        }
    }

    /// The arms make each attempt one after another. They take turns to go first, from task to task and from
    /// attempt to attempt, so that a warm cache favours none.
    pub fn interleave(arms: &[Self], runner: &Runner, tasks: &[Arc<Task>], attempts: u32) -> Vec<Spec> {
        let mut specs = Vec::new();
        for attempt in 1..=attempts {
            for (index, task) in tasks.iter().enumerate() {
                let turns = arms.iter().cycle().skip((index + attempt as usize - 1) % arms.len());
                specs.extend(turns.take(arms.len()).map(|arm| arm.spec(runner, task, attempt)));
            }
        }
        specs
    }

    /// Its share of the interleaved trials, in the same order as any other arm's.
    pub fn own<'a>(&self, trials: &'a [Trial]) -> Trials<'a> {
        trials.iter().filter(|trial| trial.key.purpose == self.purpose).collect()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Paired {
    /// What each valid pair of attempts showed, before and after.
    pub tasks: BTreeMap<String, Vec<(bool, bool)>>,
    /// Pairs left out because the rig failed on either side.
    pub dropped: u32,
}

impl Paired {
    /// `shows` gives `None` for an invalid trial.
    pub fn of(before: &[&Trial], after: &[&Trial], shows: impl Fn(&Trial) -> Option<bool>) -> Self {
        let mut paired = Self::default();
        for (before, after) in before.iter().zip(after) {
            let valid = shows(before).zip(shows(after));
            paired.dropped += u32::from(valid.is_none());
            paired.tasks.entry(before.key.task.clone()).or_default().extend(valid);
        }
        paired
    }

    pub fn counts(&self) -> BTreeMap<String, (Count, Count)> {
        let counts = |pairs: &[(bool, bool)]| -> (Count, Count) {
            (pairs.iter().map(|pair| pair.0).collect(), pairs.iter().map(|pair| pair.1).collect())
        };
        self.tasks.iter().map(|(task, pairs)| (task.clone(), counts(pairs))).collect()
    }

    /// `None` when no pair is valid.
    pub fn comparison(&self) -> Option<Comparison> {
        Comparison::of(&Vec::from_iter(self.counts().into_values()), REPORTED_K)
    }
}
