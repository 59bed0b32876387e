//! The sequential rule's guard check: one paired attempt each, and more only where a guard looks lost.

use super::outcomes::Pair;
use super::{Group, Outcomes, Reason, Rejection, Slot, TaskOutcomes};

const ALLOWED_LOST: usize = 1;
/// Attempts that the parent or the rig may fail while a loss is being confirmed.
const SPARE_ATTEMPTS: u32 = 2;

pub(super) enum Guards {
    Needs(Vec<Slot>),
    Checked { lost: u32, dropped: u32, rejection: Option<Rejection> },
}

/// The net loss on first attempts that disqualifies: 3 of 13, growing as chance losses do.
fn net_loss_limit(guards: usize) -> usize {
    ((0.8 * (guards as f64).sqrt()).ceil() as usize).max(3)
}

/// A guard is lost once the parent has passed it this often and the child never. More guards give chance
/// more openings, so they need a longer run: 3 up to 16 guards, 5 for 60.
fn passes_to_confirm(guards: usize) -> u32 {
    guards.next_power_of_two().ilog2().max(4) - 1
}

pub(super) fn most_attempts(guards: usize) -> u32 {
    passes_to_confirm(guards) + SPARE_ATTEMPTS
}

pub(super) fn check(outcomes: &Outcomes) -> Guards {
    let guards = &outcomes.guards;
    let slots = outcomes.missing_pairs(Group::Guard, 0..guards.len(), 1);
    if !slots.is_empty() {
        return Guards::Needs(slots);
    }
    let first_pairs = |pair| (0..guards.len()).filter(move |&guard| guards[guard].pair(1) == Some(pair));
    let mut suspects: Vec<usize> = first_pairs(Pair::Valid { parent: true, child: false }).collect();
    let gained = first_pairs(Pair::Valid { parent: false, child: true }).count();
    let mut dropped = first_pairs(Pair::Dropped).count() as u32;

    let net_loss = suspects.len().saturating_sub(gained);
    if net_loss >= net_loss_limit(guards.len()) {
        let detail = format!("it passes {net_loss} fewer of the {} guards than its parent", guards.len());
        let rejection = Some(Reason::BreaksGuards.because(detail));
        return Guards::Checked { lost: net_loss as u32, dropped, rejection };
    }

    let (needed, most) = (passes_to_confirm(guards.len()), most_attempts(guards.len()));
    let mut lost = 0;
    for attempt in 2..=most {
        if lost + suspects.len() <= ALLOWED_LOST {
            break;
        }
        let slots = outcomes.missing_pairs(Group::Guard, suspects.iter().copied(), attempt);
        if !slots.is_empty() {
            return Guards::Needs(slots);
        }
        suspects.retain(|&guard| {
            dropped += u32::from(guards[guard].pair(attempt) == Some(Pair::Dropped));
            let Some(passes) = unanswered_passes(&guards[guard], attempt) else { return false };
            lost += usize::from(passes == needed);
            passes < needed && passes + (most - attempt) >= needed
        });
    }
    let lost = lost + suspects.len();
    let rejection =
        (lost > ALLOWED_LOST).then(|| Reason::BreaksGuards.because(format!("it loses {lost} guards")));
    Guards::Checked { lost: lost as u32, dropped, rejection }
}

/// The parent's passes in the first pairs, unless the child has passed one.
fn unanswered_passes(guard: &TaskOutcomes, attempts: u32) -> Option<u32> {
    let passes = (1..=attempts).map(|attempt| match guard.pair(attempt) {
        Some(Pair::Valid { child: true, .. }) => None,
        Some(Pair::Valid { parent, .. }) => Some(u32::from(parent)),
        Some(Pair::Dropped) | None => Some(0),
    });
    passes.sum()
}

#[cfg(test)]
mod tests {
    use super::super::{Outcome, Side};
    use super::*;

    /// The guards lost, whether that rejects, and the trials that it took.
    fn run(guards: usize, mut outcome: impl FnMut(Slot) -> Outcome) -> (u32, bool, usize) {
        let mut outcomes = Outcomes::new(0, guards);
        let mut trials = 0;
        loop {
            match check(&outcomes) {
                Guards::Checked { lost, rejection, .. } => return (lost, rejection.is_some(), trials),
                Guards::Needs(slots) => {
                    trials += slots.len();
                    slots.into_iter().for_each(|slot| outcomes.record(slot, outcome(slot)));
                }
            }
        }
    }

    #[test]
    fn one_broken_guard_is_allowed_and_two_are_not_however_many_there_are() {
        assert_eq!(run(0, |_| Outcome::Failed), (0, false, 0));
        for guards in [2, 3, 13, 60, 500] {
            let breaking = |lost| run(guards, |slot| (slot.side == Side::Parent || slot.task >= lost).into());
            assert_eq!(breaking(1), (1, false, 2 * guards));
            assert!(matches!(breaking(2), (2, true, _)), "{guards} guards");
        }
    }

    #[test]
    fn gains_on_other_guards_and_a_shaky_parent_do_not_hide_two_broken_ones() {
        let verdict = run(13, |slot| match (slot.side, slot.task < 2) {
            (Side::Parent, true) if slot.attempt == 3 => Outcome::Invalid,
            (Side::Parent, true) => (slot.attempt != 2).into(),
            (_, true) => Outcome::Failed,
            (side, false) => (side == Side::Child).into(),
        });
        assert!(matches!(verdict, (2, true, _)));
    }

    #[test]
    fn two_slips_are_forgiven_and_three_are_not() {
        let slipping = |slips| {
            run(13, |slot| (slot.side == Side::Parent || slot.task >= slips || slot.attempt > 1).into())
        };
        assert_eq!(slipping(2), (0, false, 30));
        assert_eq!(slipping(3), (3, true, 26));
    }

    #[test]
    fn chance_rarely_rejects_an_unchanged_harness() {
        let mut random = fastrand::Rng::with_seed(1);
        for guards in [2, 13, 60, 300] {
            let chance = |guard: usize| [0.6, 0.85, 0.95, 1.0][guard % 4];
            let rejected =
                (0..400).filter(|_| run(guards, |slot| (random.f64() < chance(slot.task)).into()).1);
            let rejected = rejected.count();
            assert!(rejected <= 48, "{rejected} of 400 with {guards} guards");
        }
    }
}
