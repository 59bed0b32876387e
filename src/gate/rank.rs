//! The fourth condition: the child ranks above its parent on Val.

use std::cmp::Ordering;

use super::{Group, Outcomes, Reason, Rejection, Side, Slot, TaskOutcomes};
use crate::stats::Count;

const K: u32 = 3;

pub(super) enum Rank {
    /// Only bare's results can break the tie.
    Needs(Vec<Slot>),
    Above,
    NotAbove(Rejection),
}

/// Compares pass@3, then bare's unsolved tasks now solved, then the fragility gap. `scores` gives one
/// side's pass@3 and pass^3 on a task, or nothing if the task is left out.
pub(super) fn rank(outcomes: &Outcomes, scores: impl Fn(&TaskOutcomes, Side) -> Option<(f64, f64)>) -> Rank {
    let mut reach = 0.0;
    let mut reliability = 0.0;
    let mut solved_by_one = Vec::new();
    for (index, task) in outcomes.val.iter().enumerate() {
        let (Some(parent), Some(child)) = (scores(task, Side::Parent), scores(task, Side::Child)) else {
            continue;
        };
        reach += child.0 - parent.0;
        reliability += child.1 - parent.1;
        if (child.0 > 0.0) != (parent.0 > 0.0) {
            solved_by_one.push((index, if child.0 > 0.0 { 1.0 } else { -1.0 }));
        }
    }
    let mut order = sign(reach);
    if order.is_eq() {
        solved_by_one.retain(|&(task, _)| outcomes.val[task].passes(Side::Bare).hits == 0);
        let slots = solved_by_one.iter().map(|&(task, _)| outcomes.next_slot(Group::Val, task, Side::Bare));
        let slots: Vec<Slot> = slots.filter(|slot| slot.attempt <= K).collect();
        if !slots.is_empty() {
            return Rank::Needs(slots);
        }
        // With pass@3 equal, a higher pass^3 is a narrower gap.
        order = sign(solved_by_one.iter().map(|(_, change)| change).sum()).then(sign(reliability));
    }
    match order {
        Ordering::Greater => Rank::Above,
        _ => Rank::NotAbove(
            Reason::RanksNoHigher
                .because("it does not rank above its parent on Val pass@3 or its tie-breaks"),
        ),
    }
}

/// The ranking for tasks with few or uneven attempts, from each task's passes for the parent and the child.
/// pass@3 and pass^3 are estimated from the share of passes, and pass@3 may fall if pass^3 rises by more:
/// near saturation, pass@3 is blind to a gain in reliability.
pub(super) fn rank_by_share(tasks: impl Iterator<Item = (Count, Count)>) -> Option<Rejection> {
    let all = |chance: f64| chance.powi(K as i32);
    let (mut reach, mut reliability) = (0.0, 0.0);
    for (parent, child) in tasks.filter(|(parent, _)| parent.of > 0) {
        reach += all(1.0 - parent.share()) - all(1.0 - child.share());
        reliability += all(child.share()) - all(parent.share());
    }
    sign(reach + f64::max(reliability, 0.0)).is_le().then(|| {
        Reason::RanksNoHigher.because("its Val pass@3 is no higher, and pass^3 does not make up for it")
    })
}

fn sign(sum: f64) -> Ordering {
    if sum.abs() < 1e-9 { Ordering::Equal } else { sum.total_cmp(&0.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each task gives the passes out of three for the parent, the child and bare.
    fn ranks_above(tasks: &[[u32; 3]]) -> bool {
        let mut outcomes = Outcomes::new(tasks.len(), 0);
        let mut slots = Vec::new();
        for (task, side) in (0..tasks.len()).flat_map(|task| [(task, Side::Parent), (task, Side::Child)]) {
            slots.extend((1..=K).map(|attempt| Slot { group: Group::Val, task, side, attempt }));
        }
        loop {
            for slot in slots {
                let passed = slot.attempt <= tasks[slot.task][slot.side as usize];
                outcomes.record(slot, passed.into());
            }
            match rank(&outcomes, |task, side| {
                Some((task.passes(side).any_of(K), task.passes(side).all_of(K)))
            }) {
                Rank::Needs(more) => slots = more,
                Rank::Above => return true,
                Rank::NotAbove(_) => return false,
            }
        }
    }

    #[test]
    fn keys_apply_in_order() {
        assert!(ranks_above(&[[3, 1, 0], [0, 1, 0]]), "more tasks reached outranks reliability");
        assert!(ranks_above(&[[3, 0, 1], [0, 1, 0]]), "it solves the task that bare does not");
        assert!(!ranks_above(&[[1, 0, 0], [0, 3, 1]]), "its parent solves the task that bare does not");
        assert!(ranks_above(&[[1, 3, 0], [2, 2, 0]]), "the gap is narrower");
        assert!(!ranks_above(&[[2, 2, 0]]));
    }
}
