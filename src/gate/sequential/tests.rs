use super::super::{Outcome, Rule, Side, drive};
use super::*;

fn config(alpha: f64) -> GateConfig {
    GateConfig { rule: Rule::Sequential, alpha, ..GateConfig::default() }
}

/// The decision and the slots that it asked for.
fn decide(val: usize, guards: usize, outcome: impl Fn(Slot) -> Outcome) -> (Decision, Vec<Slot>) {
    let mut slots = Vec::new();
    let decision = drive(&config(0.15), Outcomes::new(val, guards), 1, |slot| {
        slots.push(slot);
        outcome(slot)
    });
    (decision, slots)
}

fn reason(decision: &Decision) -> Option<Reason> {
    decision.rejection.as_ref().map(|rejection| rejection.reason)
}

/// For each task and side, bit n says whether attempt n passes.
type Histories = Vec<[u32; 2]>;

fn random_histories(random: &mut fastrand::Rng, tasks: usize, chances: [f64; 2]) -> Histories {
    let mut history = |chance| (1..=ROUNDS).map(|round| u32::from(random.f64() < chance) << round).sum();
    (0..tasks).map(|_| chances.map(&mut history)).collect()
}

fn outcome_in(histories: &Histories, slot: Slot) -> Outcome {
    (histories[slot.task][slot.side as usize] >> slot.attempt & 1 == 1).into()
}

fn decide_on(alpha: f64, histories: &Histories, width: usize) -> Decision {
    drive(&config(alpha), Outcomes::new(histories.len(), 0), width, |slot| outcome_in(histories, slot))
}

/// Checks the bound, and the p-value, over every way of swapping the sides within tasks. Gives the share
/// that is accepted.
fn check_every_swap(alpha: f64, histories: &Histories) -> f64 {
    let swaps = 1usize << histories.len();
    let mut accepted = Vec::new();
    for swap in 0..swaps {
        let mut swapped = histories.clone();
        (0..swapped.len()).filter(|task| swap >> task & 1 == 1).for_each(|task| swapped[task].reverse());
        let decision = decide_on(alpha, &swapped, usize::MAX);
        assert_eq!(reason(&decision) == Some(Reason::NoGain), decision.tally.p_value > alpha, "{swapped:?}");
        accepted.extend((decision.tally.p_value <= alpha).then_some(decision.tally.p_value));
    }
    accepted.sort_by(f64::total_cmp);
    for (index, &p) in accepted.iter().enumerate() {
        assert!((index + 1) as f64 / swaps as f64 <= p, "p = {p} is too small in {histories:?}");
    }
    accepted.len() as f64 / swaps as f64
}

#[test]
fn the_bound_holds_on_every_table_of_four_tasks_with_two_telling_rounds() {
    // Up to a swap, two pairs differ in one of these ways.
    let kinds = [[0b000, 0b000], [0b000, 0b010], [0b000, 0b100], [0b000, 0b110], [0b100, 0b010]];
    for alpha in [0.07, 0.15, 0.33] {
        let tables =
            (0..5usize.pow(4)).map(|table| (0..4).map(|task| kinds[table / 5usize.pow(task) % 5]).collect());
        let worst = tables.map(|histories| check_every_swap(alpha, &histories)).fold(0.0, f64::max);
        assert!(worst <= alpha && worst > alpha / 2.0, "{worst} at alpha {alpha}");
    }
}

#[test]
fn the_bound_holds_over_every_swap_of_long_histories() {
    let mut random = fastrand::Rng::with_seed(2);
    for case in 0..30 {
        let alpha = [0.05, 0.15, 0.3][case % 3];
        let chances = [random.f64(), random.f64()];
        assert!(check_every_swap(alpha, &random_histories(&mut random, 3 + case % 5, chances)) <= alpha);
    }
    // At this alpha, more than nine tasks are tested against a subgroup of the flips.
    let share = check_every_swap(0.3, &random_histories(&mut random, 12, [0.5, 0.5]));
    assert!(share <= 0.3 && share > 0.15, "{share}");
}

#[test]
fn an_unchanged_harness_is_accepted_within_alpha_at_larger_sizes() {
    let mut random = fastrand::Rng::with_seed(3);
    for (tasks, alpha, chance) in [(30, 0.15, 0.5), (30, 0.15, 0.97), (100, 0.15, 0.03), (100, 0.05, 0.5)] {
        let runs = 200;
        let decisions =
            (0..runs).map(|_| decide_on(alpha, &random_histories(&mut random, tasks, [chance; 2]), tasks));
        let share =
            decisions.filter(|decision| decision.rejection.is_none()).count() as f64 / f64::from(runs);
        assert!(share > 0.0 && share <= alpha + 2.0 * (alpha / f64::from(runs)).sqrt(), "{share} of {tasks}");
    }
}

#[test]
fn neither_the_width_nor_trials_known_beforehand_change_a_decision() {
    let mut random = fastrand::Rng::with_seed(4);
    for case in 0..100 {
        let histories = random_histories(&mut random, 3 + case % 23, [0.2, 0.3]);
        let decision = decide_on(0.15, &histories, 1);
        assert_eq!(decide_on(0.15, &histories, 4), decision);
        let mut known = Outcomes::new(histories.len(), 0);
        for (task, side) in (0..histories.len()).flat_map(|task| [(task, Side::Parent), (task, Side::Child)])
        {
            for attempt in 1..=random.u32(0..=ROUNDS) {
                let slot = Slot { group: Group::Val, task, side, attempt };
                known.record(slot, outcome_in(&histories, slot));
            }
        }
        assert_eq!(drive(&config(0.15), known, 1, |slot| outcome_in(&histories, slot)), decision);
    }
}

#[test]
fn a_clear_gain_is_accepted_after_one_round_and_one_pass_over_the_guards() {
    let (decision, slots) = decide(10, 13, |slot| {
        (slot.group == Group::Guard || slot.side == Side::Child && slot.task < 6).into()
    });
    let tally = Tally { fixed: 6, p_value: 0.015625, guards_lost: Some(0), ..Tally::default() };
    assert_eq!(decision, Decision { rejection: None, tally });
    assert_eq!(slots.len(), 2 * 23);
    assert!(slots.chunks(2).all(|pair| pair[1] == Slot { side: Side::Child, ..pair[0] }));
}

#[test]
fn steady_outcomes_get_the_plain_tests_verdict_wherever_the_tasks_stand() {
    for (val, fixed, broken) in
        [(3, 3, 0), (10, 2, 0), (10, 3, 0), (10, 4, 1), (10, 5, 1), (10, 8, 2), (200, 3, 0)]
    {
        let (decision, _) = decide(val, 0, |slot| match slot.side {
            Side::Child => (slot.task >= val - fixed as usize).into(),
            _ => (slot.task < broken as usize).into(),
        });
        let p = mcnemar(fixed, broken);
        assert_eq!((decision.tally.fixed, decision.tally.broken, decision.tally.p_value), (fixed, broken, p));
        assert_eq!(reason(&decision), (p > 0.15).then_some(Reason::NoGain));
    }
}

#[test]
fn hopeless_blocks_stop_early_and_never_reach_the_guards() {
    let (harmful, slots) = decide(10, 13, |slot| (slot.side == Side::Parent && slot.task < 3).into());
    assert_eq!((reason(&harmful), harmful.tally.guards_lost, slots.len()), (Some(Reason::NoGain), None, 20));
    let (idle, slots) = decide(10, 13, |slot| (slot.task < 3).into());
    assert_eq!((reason(&idle), idle.tally.p_value, slots.len()), (Some(Reason::NoGain), 1.0, 52));
    for val in 0..config(0.15).smallest_val() {
        let (decision, slots) = decide(val, 13, |slot| (slot.side == Side::Child).into());
        assert_eq!((reason(&decision), slots.len()), (Some(Reason::NoGain), 0));
    }
}

#[test]
fn a_winner_that_breaks_two_guards_is_rejected() {
    let (decision, slots) = decide(6, 13, |slot| match slot.group {
        Group::Val => (slot.side == Side::Child).into(),
        Group::Guard => (slot.side == Side::Parent || slot.task > 1).into(),
    });
    assert_eq!((reason(&decision), decision.tally.guards_lost), (Some(Reason::BreaksGuards), Some(2)));
    assert!(slots.len() <= 2 * config(0.15).most_trials(6, 13));
}

#[test]
fn invalid_pairs_are_dropped_counted_and_not_tried_for_ever() {
    let (decision, slots) = decide(4, 1, |slot| match (slot.side, slot.task) {
        (Side::Parent, 0) => Outcome::Invalid,
        (side, _) => (side == Side::Child).into(),
    });
    assert_eq!((reason(&decision), decision.tally.fixed, decision.tally.dropped), (None, 3, 3));
    assert!(slots.iter().all(|slot| slot.attempt <= 2));
}

#[test]
fn a_gain_in_reliability_alone_is_accepted() {
    let (decision, _) = decide(3, 0, |slot| (slot.side == Side::Child || slot.attempt != 2).into());
    assert_eq!((reason(&decision), decision.tally.fixed), (None, 3));
}

#[test]
fn slight_gains_on_many_tasks_do_not_outrank_the_loss_of_whole_tasks() {
    let (decision, _) = decide(8, 0, |slot| match (slot.side, slot.task < 2) {
        (side, true) => (side == Side::Parent).into(),
        (Side::Child, false) => (slot.attempt <= 2).into(),
        (_, false) => (slot.attempt == 2).into(),
    });
    assert!(decision.tally.p_value <= 0.15);
    assert_eq!(reason(&decision), Some(Reason::RanksNoHigher));
}

#[test]
fn two_thousand_tasks_show_a_small_gain() {
    let histories = random_histories(&mut fastrand::Rng::with_seed(5), 2000, [0.30, 0.33]);
    assert_eq!(decide_on(0.15, &histories, 1).rejection, None);
}
