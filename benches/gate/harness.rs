//! A simulated harness, its recorded trials and what they cost.

use evolve::gate::{Group, Slot};
use fastrand::Rng;

use crate::world::{Block, World, logistic};

/// Assumptions, not measurements: the share of trials in which a replayable block acts, and the share of
/// those that keep the parent's random draw.
const ACTS: f64 = 0.6;
const KEEPS_DRAW: f64 = 0.3;

/// The one student that runs every trial.
pub struct Student {
    pub random: Rng,
    /// Model time so far, in whole live trials.
    pub trials: f64,
}

impl Student {
    pub fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed).fork(), trials: 0.0 }
    }
}

#[derive(Clone)]
struct Task {
    logit: f64,
    passed: Vec<bool>,
}

#[derive(Clone)]
pub struct Harness([Vec<Task>; 2]);

impl Harness {
    pub fn start(world: &World, random: &mut Rng) -> Self {
        let logits = [world.draw_targets(world.val, random), world.draw_guards(random)];
        Self(logits.map(|group| group.into_iter().map(|logit| Task { logit, passed: Vec::new() }).collect()))
    }

    /// The child has no trials yet.
    pub fn with(&self, block: Block, random: &mut Rng) -> Self {
        Self([Group::Val, Group::Guard].map(|group| {
            let logits =
                self.0[group as usize].iter().map(|task| task.logit + block.change(group).draw(random));
            logits.map(|logit| Task { logit, passed: Vec::new() }).collect()
        }))
    }

    /// A trial that was run before is free.
    pub fn live(&mut self, slot: Slot, student: &mut Student) -> bool {
        let task = &mut self.0[slot.group as usize][slot.task];
        if task.passed.len() < slot.attempt as usize {
            student.trials += 1.0;
            task.passed.push(student.random.f64() < logistic(task.logit));
        }
        task.passed[slot.attempt as usize - 1]
    }

    /// Passes with the same chance as a live trial, and pays only from where the block acts.
    pub fn replayed(&mut self, parent: &Harness, slot: Slot, student: &mut Student) -> bool {
        let recorded = &parent.0[slot.group as usize][slot.task];
        let Some(&parent_passed) = recorded.passed.get(slot.attempt as usize - 1) else {
            return self.live(slot, student);
        };
        let task = &mut self.0[slot.group as usize][slot.task];
        let (before, after) = (logistic(recorded.logit), logistic(task.logit));
        // An effect too large to fit into the usual share of trials needs the block to act more often.
        let acts = ACTS.max((before - after) / before).max((after - before) / (1.0 - before));
        let random = &mut student.random;
        let mut passed = parent_passed;
        if random.f64() < acts {
            student.trials += random.f64();
            let draw = match (random.f64() < KEEPS_DRAW, parent_passed) {
                (true, true) => random.f64() * before,
                (true, false) => before + random.f64() * (1.0 - before),
                (false, _) => random.f64(),
            };
            passed = draw < before + (after - before) / acts;
        }
        task.passed.push(passed);
        passed
    }
}
