//! The sequential rule: paired attempts in rounds, until the evidence is enough or the block is hopeless.
//!
//! The bound on false accepts needs one thing of this file: which tasks get another attempt must not depend
//! on which side is ahead. Giving up may depend on anything.

use super::guards::{self, Guards};
use super::outcomes::Pair;
use super::rank::rank_by_share;
use super::{Decision, GateConfig, Group, Next, Outcomes, Reason, Rejection, Slot, Tally};
use crate::stats::{Count, Look, fixed_and_broken, mcnemar, p_after_looks};

pub(super) const ROUNDS: u32 = 12;
/// Alpha is released in equal parts over this many first rounds. Later rounds use what those left unspent.
const SPENDING_ROUNDS: u32 = 3;
/// A task with such a lead either way would hardly change sides, so it gets no more attempts.
const SETTLED_LEAD: i32 = 2;
const MOST_DROPPED_PER_TASK: u32 = 2;
/// How often in each round after the first the rule asks whether to give up.
const CHECKS_PER_ROUND: usize = 10;
/// The rule gives up below a straight line that starts this far under zero and rises this much per round.
const FUTILITY_START: f64 = 1.4;
const FUTILITY_SLOPE: f64 = 0.55;

#[derive(Clone, Copy, Default)]
struct Task {
    parent: Count,
    child: Count,
    dropped: u32,
}

impl Task {
    fn lead(&self) -> i32 {
        self.child.hits as i32 - self.parent.hits as i32
    }

    fn is_open(&self) -> bool {
        self.lead().abs() < SETTLED_LEAD && self.dropped < MOST_DROPPED_PER_TASK
    }
}

/// The pairs read so far. They are always read in the same order, so neither the width of the batches nor
/// an interruption can change a decision.
struct Evidence {
    alpha: f64,
    tasks: Vec<Task>,
    /// Of the pairs in which only one side passed, those that the child won.
    wins: Count,
    looks: Vec<Look>,
}

enum Val {
    Needs(Vec<Slot>),
    Gains,
    NoGain(String),
}

pub(super) fn next(config: &GateConfig, outcomes: &Outcomes, width: usize) -> Next {
    let tasks = vec![Task::default(); outcomes.val.len()];
    let mut evidence = Evidence { alpha: config.alpha, tasks, wins: Count::default(), looks: Vec::new() };
    let rejected =
        |rejection: Rejection, tally| Next::Decided(Decision { rejection: Some(rejection), tally });
    match evidence.read(outcomes, width) {
        Val::Needs(slots) => return Next::Run(slots),
        Val::NoGain(why) => return rejected(Reason::NoGain.because(why), evidence.tally()),
        Val::Gains => {}
    }
    // The ranking is free, so it goes before the guards.
    if let Some(rejection) = rank_by_share(evidence.tasks.iter().map(|task| (task.parent, task.child))) {
        return rejected(rejection, evidence.tally());
    }
    match guards::check(outcomes) {
        Guards::Needs(slots) => Next::Run(slots),
        Guards::Checked { lost, dropped, rejection } => {
            let tally = evidence.tally();
            let tally = Tally { guards_lost: Some(lost), dropped: tally.dropped + dropped, ..tally };
            Next::Decided(Decision { rejection, tally })
        }
    }
}

impl Evidence {
    fn read(&mut self, outcomes: &Outcomes, width: usize) -> Val {
        let size = self.tasks.len();
        for round in 1..=ROUNDS {
            if self.is_out_of_reach() {
                return Val::NoGain(format!(
                    "too few Val tasks are left to bring p within alpha {}",
                    self.alpha
                ));
            }
            // The first round is never cut short: the tasks that a block helps may all come last.
            let step = if round == 1 { size } else { size.div_ceil(CHECKS_PER_ROUND) };
            for start in (0..size).step_by(step) {
                let end = size.min(start + step);
                let missing =
                    |task: &usize| self.tasks[*task].is_open() && outcomes.val[*task].pair(round).is_none();
                let wanted = (start..end).filter(missing).count();
                if wanted > 0 {
                    let tasks = (start..size).filter(missing).take(wanted.max(width));
                    return Val::Needs(outcomes.missing_pairs(Group::Val, tasks, round));
                }
                (start..end).for_each(|task| self.add(task, outcomes.val[task].pair(round)));
                if self.is_hopeless(f64::from(round - 1) + end as f64 / size as f64) {
                    self.look(round);
                    return Val::NoGain(format!("it showed too little gain to go on after round {round}"));
                }
            }
            let spend = self.look(round);
            if self.plain_p() <= self.alpha && p_after_looks(&self.looks, self.alpha) <= spend {
                return Val::Gains;
            }
        }
        Val::NoGain(format!("p = {:.3} is above alpha {} after {ROUNDS} rounds", self.p_value(), self.alpha))
    }

    fn add(&mut self, task: usize, pair: Option<Pair>) {
        let task = &mut self.tasks[task];
        match pair.filter(|_| task.is_open()) {
            None => {}
            Some(Pair::Dropped) => task.dropped += 1,
            Some(Pair::Valid { parent, child }) => {
                task.parent.add(parent);
                task.child.add(child);
                if parent != child {
                    self.wins.add(child);
                }
            }
        }
    }

    /// Records a look, and gives the alpha that may be spent up to it.
    fn look(&mut self, round: u32) -> f64 {
        let spend = self.alpha * (f64::from(round) / f64::from(SPENDING_ROUNDS)).min(1.0);
        self.looks.push(Look { leads: self.leads(), spend });
        spend
    }

    /// Whether even fixing every open task would not be enough.
    fn is_out_of_reach(&self) -> bool {
        let best: Vec<i32> =
            self.tasks.iter().map(|task| if task.is_open() { 1 } else { task.lead() }).collect();
        let (fixed, broken) = fixed_and_broken(&best);
        mcnemar(fixed, broken) > self.alpha
    }

    /// The child's net wins are measured in standard deviations of one round, so one line fits any Val size.
    fn is_hopeless(&self, rounds: f64) -> bool {
        let (won, decisive) = (f64::from(self.wins.hits), f64::from(self.wins.of));
        let deviation = ((decisive + 1.0) / rounds).sqrt();
        (2.0 * won - decisive) / deviation < FUTILITY_SLOPE * rounds - FUTILITY_START
            && self.plain_p() > self.alpha
    }

    fn leads(&self) -> Vec<i32> {
        self.tasks.iter().map(Task::lead).collect()
    }

    fn plain_p(&self) -> f64 {
        let (fixed, broken) = fixed_and_broken(&self.leads());
        mcnemar(fixed, broken)
    }

    fn p_value(&self) -> f64 {
        self.plain_p().max(p_after_looks(&self.looks, self.alpha))
    }

    fn tally(&self) -> Tally {
        let (fixed, broken) = fixed_and_broken(&self.leads());
        Tally {
            fixed,
            broken,
            p_value: self.p_value(),
            unfinished: if self.looks.is_empty() { self.tasks.len() as u32 } else { 0 },
            dropped: self.tasks.iter().map(|task| task.dropped).sum(),
            guards_lost: None,
        }
    }
}

#[cfg(test)]
mod tests;
