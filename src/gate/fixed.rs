//! The fixed rule: three attempts per task, and a task is solved if any passes.

use super::rank::{Rank, rank};
use super::{Decision, GateConfig, Group, Next, Outcome, Outcomes, Reason, Side, Slot, Tally, TaskOutcomes};
use crate::stats::mcnemar;

pub(super) const ATTEMPTS: u32 = 3;
const GUARDS_ALLOWED_LOST: u32 = 1;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Solved,
    Unsolved,
    /// No pass, and the rig failed an attempt that might have passed.
    Dropped,
    Open,
}

fn state(task: &TaskOutcomes, side: Side) -> State {
    let attempts = task.of(side);
    if attempts.contains(&Outcome::Passed) {
        State::Solved
    } else if attempts.len() < ATTEMPTS as usize {
        State::Open
    } else if attempts.contains(&Outcome::Invalid) {
        State::Dropped
    } else {
        State::Unsolved
    }
}

fn count(tasks: &[TaskOutcomes], matches: impl Fn(State, State) -> bool) -> u32 {
    tasks.iter().filter(|task| matches(state(task, Side::Parent), state(task, Side::Child))).count() as u32
}

pub(super) fn next(config: &GateConfig, outcomes: &Outcomes, width: usize) -> Next {
    use State::*;
    if !config.stop_early && outcomes.val.iter().all(|task| task.of(Side::Child).is_empty()) {
        let slots = every_slot(outcomes);
        if !slots.is_empty() {
            return Next::Run(slots);
        }
    }
    let val = &outcomes.val;
    let fixed = count(val, |parent, child| parent == Unsolved && child == Solved);
    let broken = count(val, |parent, child| parent == Solved && child == Unsolved);
    let mut tally = Tally {
        fixed,
        broken,
        p_value: mcnemar(fixed, broken),
        unfinished: count(val, |parent, child| parent == Open || child == Open),
        dropped: count(val, |parent, child| parent == Dropped || child == Dropped),
        guards_lost: None,
    };
    let decided = |tally, rejection| Next::Decided(Decision { rejection, tally });

    let could_fix =
        count(val, |parent, child| matches!(parent, Unsolved | Open) && matches!(child, Solved | Open));
    if mcnemar(could_fix, broken) > config.alpha {
        let detail = match tally.unfinished {
            0 => format!("p = {:.3} is above alpha {}", tally.p_value, config.alpha),
            left => {
                format!("the {left} unfinished Val tasks could not bring p within alpha {}", config.alpha)
            }
        };
        return decided(tally, Some(Reason::NoGain.because(detail)));
    }
    // A winner finishes Val, so that its p-value is the whole table's.
    if tally.unfinished > 0 {
        return Next::Run(open_val_slots(outcomes).take(width).collect());
    }

    let lost = count(&outcomes.guards, |parent, child| parent == Solved && child == Unsolved);
    let could_lose = count(&outcomes.guards, |parent, child| {
        matches!(parent, Solved | Open) && matches!(child, Unsolved | Open)
    });
    tally.guards_lost = Some(lost);
    tally.dropped += count(&outcomes.guards, |parent, child| parent == Dropped || child == Dropped);
    if lost > GUARDS_ALLOWED_LOST {
        return decided(tally, Some(Reason::BreaksGuards.because(format!("it loses {lost} guards"))));
    }
    if could_lose > lost {
        return Next::Run(open_guard_slots(outcomes).take(width).collect());
    }

    let scores = |task: &TaskOutcomes, side| match state(task, side) {
        Solved => Some((1.0, f64::from(task.passes(side).hits == ATTEMPTS))),
        Unsolved => Some((0.0, 0.0)),
        Dropped | Open => None,
    };
    match rank(outcomes, scores) {
        Rank::Needs(slots) => Next::Run(slots),
        Rank::Above => decided(tally, None),
        Rank::NotAbove(rejection) => decided(tally, Some(rejection)),
    }
}

fn every_slot(outcomes: &Outcomes) -> Vec<Slot> {
    let mut slots = Vec::new();
    for group in [Group::Val, Group::Guard] {
        for attempt in 1..=ATTEMPTS {
            for task in 0..outcomes.group(group).len() {
                slots.extend([Side::Parent, Side::Child].map(|side| Slot { group, task, side, attempt }));
            }
        }
    }
    slots
}

/// A task that the parent solves cannot be fixed, so the child's attempts at it come last.
fn open_val_slots(outcomes: &Outcomes) -> impl Iterator<Item = Slot> {
    let mut slots = Vec::new();
    for (index, task) in outcomes.val.iter().enumerate() {
        for side in [Side::Parent, Side::Child] {
            if state(task, side) == State::Open {
                slots.push(outcomes.next_slot(Group::Val, index, side));
            }
        }
    }
    slots.sort_by_key(|slot| {
        let cannot_fix = state(&outcomes.val[slot.task], Side::Parent) == State::Solved;
        (cannot_fix, slot.task, slot.attempt)
    });
    slots.into_iter()
}

/// The parent's result on a guard matters only where the child fails it.
fn open_guard_slots(outcomes: &Outcomes) -> impl Iterator<Item = Slot> {
    outcomes.guards.iter().enumerate().filter_map(|(index, task)| {
        let side = match (state(task, Side::Parent), state(task, Side::Child)) {
            (_, State::Open) => Side::Child,
            (State::Open, State::Unsolved) => Side::Parent,
            _ => return None,
        };
        Some(outcomes.next_slot(Group::Guard, index, side))
    })
}

#[cfg(test)]
mod tests {
    use super::super::{Rule, drive};
    use super::*;

    fn decide(
        stop_early: bool,
        sizes: (usize, usize),
        outcome: impl Fn(Slot) -> Outcome,
    ) -> (Decision, usize) {
        let config = GateConfig { rule: Rule::Fixed, stop_early, ..GateConfig::default() };
        let mut trials = 0;
        let decision = drive(&config, Outcomes::new(sizes.0, sizes.1), 1, |slot| {
            trials += 1;
            outcome(slot)
        });
        (decision, trials)
    }

    fn reason(decision: &Decision) -> Option<Reason> {
        decision.rejection.as_ref().map(|rejection| rejection.reason)
    }

    #[test]
    fn one_lost_guard_is_allowed_and_two_are_not() {
        for (lost, expected) in [(1, None), (2, Some(Reason::BreaksGuards))] {
            let (decision, _) = decide(true, (5, 4), |slot| match slot.group {
                Group::Val => Outcome::from(slot.side == Side::Child && slot.task < 3 && slot.attempt == 3),
                Group::Guard => Outcome::from(slot.side == Side::Parent || slot.task >= lost),
            });
            assert_eq!(reason(&decision), expected);
            assert_eq!((decision.tally.fixed, decision.tally.broken, decision.tally.p_value), (3, 0, 0.125));
        }
    }

    #[test]
    fn a_task_that_the_rig_failed_is_neither_fixed_nor_broken() {
        let (decision, _) = decide(false, (3, 0), |slot| match (slot.side, slot.task, slot.attempt) {
            (Side::Parent, 0, 2) => Outcome::Invalid,
            (side, ..) => Outcome::from(side == Side::Child),
        });
        assert_eq!((decision.tally.fixed, decision.tally.dropped), (2, 1));
        assert_eq!(reason(&decision), Some(Reason::NoGain));
    }

    #[test]
    fn invalid_trials_on_one_side_block_acceptance() {
        let (decision, _) = decide(true, (10, 0), |slot| match (slot.side, slot.task < 4) {
            (Side::Child, false) => Outcome::Invalid,
            (side, _) => Outcome::from(side == Side::Child),
        });
        assert_eq!(reason(&decision), Some(Reason::UnequalInvalidRates));
    }

    #[test]
    fn stopping_early_changes_no_verdict() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut accepted, mut saved) = (0, 0);
        for _ in 0..600 {
            let sizes = (random.usize(1..14), random.usize(0..8));
            let chances = [[random.f64() * 0.4, random.f64() * 0.7], [0.8, random.f64()]];
            let draws: Vec<f64> = (0..2 * 14 * 2 * 3).map(|_| random.f64()).collect();
            let outcome = |slot: Slot| {
                let (group, side) = (slot.group as usize, slot.side as usize);
                Outcome::from(
                    draws[((group * 14 + slot.task) * 2 + side) * 3 + slot.attempt as usize - 1]
                        < chances[group][side],
                )
            };
            let ((whole, all_trials), (early, few_trials)) =
                (decide(false, sizes, outcome), decide(true, sizes, outcome));
            assert_eq!(reason(&whole), reason(&early));
            if whole.rejection.is_none() {
                assert_eq!(whole.tally, early.tally);
                accepted += 1;
            }
            saved += all_trials - few_trials;
        }
        assert!(accepted > 30 && saved > 600 * 20, "{accepted} accepted, {saved} trials saved");
    }
}
