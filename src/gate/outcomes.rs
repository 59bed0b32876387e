//! The outcomes known so far for one candidate and its parent.

use crate::stats::Count;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Val,
    Guard,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Parent,
    Child,
    /// Run only to break a tie in the ranking.
    Bare,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    Invalid,
}

impl From<bool> for Outcome {
    fn from(passed: bool) -> Self {
        if passed { Outcome::Passed } else { Outcome::Failed }
    }
}

/// The parent's and the child's attempts of the same number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pair {
    Valid { parent: bool, child: bool },
    Dropped,
}

/// One trial that the gate asks for. Attempts count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    pub group: Group,
    pub task: usize,
    pub side: Side,
    pub attempt: u32,
}

/// One task's outcomes on each side, in order of attempt.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TaskOutcomes([Vec<Outcome>; 3]);

impl TaskOutcomes {
    pub fn of(&self, side: Side) -> &[Outcome] {
        &self.0[side as usize]
    }

    /// Passes out of valid attempts.
    pub fn passes(&self, side: Side) -> Count {
        let valid = self.of(side).iter().filter(|&&outcome| outcome != Outcome::Invalid);
        valid.map(|&outcome| outcome == Outcome::Passed).collect()
    }

    /// `None` until both sides have made the attempt.
    pub(super) fn pair(&self, attempt: u32) -> Option<Pair> {
        let outcome = |side| self.of(side).get(attempt as usize - 1);
        Some(match (outcome(Side::Parent)?, outcome(Side::Child)?) {
            (Outcome::Invalid, _) | (_, Outcome::Invalid) => Pair::Dropped,
            (&parent, &child) => {
                Pair::Valid { parent: parent == Outcome::Passed, child: child == Outcome::Passed }
            }
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcomes {
    pub val: Vec<TaskOutcomes>,
    pub guards: Vec<TaskOutcomes>,
}

impl Outcomes {
    pub fn new(val: usize, guards: usize) -> Self {
        Self { val: vec![TaskOutcomes::default(); val], guards: vec![TaskOutcomes::default(); guards] }
    }

    pub fn group(&self, group: Group) -> &[TaskOutcomes] {
        match group {
            Group::Val => &self.val,
            Group::Guard => &self.guards,
        }
    }

    /// Outcomes must be recorded in the order in which their slots were asked for.
    pub fn record(&mut self, slot: Slot, outcome: Outcome) {
        let tasks = match slot.group {
            Group::Val => &mut self.val,
            Group::Guard => &mut self.guards,
        };
        let attempts = &mut tasks[slot.task].0[slot.side as usize];
        assert_eq!(attempts.len() + 1, slot.attempt as usize, "attempts are recorded in order");
        attempts.push(outcome);
    }

    /// The next attempt that one side has not yet made at a task.
    pub(super) fn next_slot(&self, group: Group, task: usize, side: Side) -> Slot {
        Slot { group, task, side, attempt: self.group(group)[task].of(side).len() as u32 + 1 }
    }

    /// The trials that these tasks lack for a pair, each parent's just before its child's.
    pub(super) fn missing_pairs(
        &self,
        group: Group,
        tasks: impl Iterator<Item = usize>,
        attempt: u32,
    ) -> Vec<Slot> {
        let slots =
            tasks.flat_map(|task| [Side::Parent, Side::Child].map(|side| self.next_slot(group, task, side)));
        slots.filter(|slot| slot.attempt == attempt).collect()
    }

    pub(super) fn invalid(&self, side: Side) -> Count {
        let all = self.val.iter().chain(&self.guards).flat_map(|task| task.of(side));
        all.map(|&outcome| outcome == Outcome::Invalid).collect()
    }
}
