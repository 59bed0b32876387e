//! What the gate would make of a block, simulated from a user's measured trials.

use std::collections::HashMap;

use serde::Serialize;
use statrs::distribution::{Beta, ContinuousCDF};

use super::{GateConfig, Group, Outcomes, Side, drive};
use crate::stats::{Count, Estimate};

/// The pooled pass rate counts as this many attempts at each task.
const PRIOR_ATTEMPTS: f64 = 2.0;
const QUANTILES: usize = 32;
/// No task is taken to be certain, so that a large enough shift moves every one.
const LEAST_CHANCE: f64 = 1e-4;
const LARGEST_SHIFT: f64 = 24.0;

/// Means for one candidate, with every trial live.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Forecast {
    pub accept_chance: f64,
    /// Its 95% interval, for the simulation's own sampling error.
    pub accept_range: [f64; 2],
    /// With none cached. A parent's later candidates pay only for those that no earlier one needed.
    pub parent_trials: f64,
    pub child_trials: f64,
}

/// Simulates `runs` decisions on a block that raises mean Val pass@1 by `gain`, or as far as it can go, by
/// adding one amount to every task's logit. The same arguments give the same answer.
pub fn forecast(config: &GateConfig, val: &[Count], guards: &[Count], gain: f64, runs: u32) -> Forecast {
    let beliefs = [Belief::new(val), Belief::new(guards)];
    let width = val.len().div_ceil(10);
    let (mut accepted, mut parent_trials, mut child_trials) = (0u64, 0u64, 0u64);
    let mut seeds = fastrand::Rng::with_seed(0);
    for _ in 0..runs {
        // Each run has its own stream, so forecasts for different gains draw the same tasks.
        let mut random = seeds.fork();
        let chances = beliefs.each_ref().map(|belief| belief.draw(&mut random));
        let odds_ratio = odds_ratio_for(&chances[Group::Val as usize], gain);
        let decision = drive(config, Outcomes::new(val.len(), guards.len()), width, |slot| {
            let mut chance = chances[slot.group as usize][slot.task];
            if slot.side == Side::Child {
                chance = shifted(chance, odds_ratio);
                child_trials += 1;
            } else {
                parent_trials += 1;
            }
            (random.f64() < chance).into()
        });
        accepted += u64::from(decision.rejection.is_none());
    }
    let mean = |total: u64| total as f64 / f64::from(runs.max(1));
    let Estimate { low, high, .. } =
        Estimate::of_scores((0..runs).map(|run| f64::from(u64::from(run) < accepted)));
    Forecast {
        accept_chance: mean(accepted),
        accept_range: [low, high],
        parent_trials: mean(parent_trials),
        child_trials: mean(child_trials),
    }
}

/// For each task, equally likely values of its pass chance.
struct Belief(Vec<[f64; QUANTILES]>);

impl Belief {
    fn new(counts: &[Count]) -> Self {
        let total = |part: fn(&Count) -> u32| counts.iter().map(|count| f64::from(part(count))).sum::<f64>();
        let pooled = (total(|count| count.hits) + 0.5) / (total(|count| count.of) + 1.0);
        let quantiles = |Count { hits, of }| {
            let passes = f64::from(hits) + PRIOR_ATTEMPTS * pooled;
            let failures = f64::from(of - hits) + PRIOR_ATTEMPTS * (1.0 - pooled);
            let posterior = Beta::new(passes, failures).expect("the prior keeps both shapes above zero");
            std::array::from_fn(|index| {
                let chance = posterior.inverse_cdf((index as f64 + 0.5) / QUANTILES as f64);
                chance.clamp(LEAST_CHANCE, 1.0 - LEAST_CHANCE)
            })
        };
        let mut known = HashMap::new();
        Self(counts.iter().map(|&count| *known.entry(count).or_insert_with(|| quantiles(count))).collect())
    }

    fn draw(&self, random: &mut fastrand::Rng) -> Vec<f64> {
        self.0.iter().map(|quantiles| quantiles[random.usize(..QUANTILES)]).collect()
    }
}

fn shifted(chance: f64, odds_ratio: f64) -> f64 {
    chance * odds_ratio / (1.0 - chance + chance * odds_ratio)
}

fn odds_ratio_for(chances: &[f64], gain: f64) -> f64 {
    let (mut low, mut high) = (0.0, LARGEST_SHIFT);
    for _ in 0..16 {
        let middle = f64::midpoint(low, high);
        let odds_ratio = middle.exp();
        let gained: f64 = chances.iter().map(|&chance| shifted(chance, odds_ratio) - chance).sum();
        *(if gained < gain * chances.len() as f64 { &mut low } else { &mut high }) = middle;
    }
    low.exp()
}

#[cfg(test)]
mod tests {
    use super::super::Rule;
    use super::*;

    fn counts(hits: &[u32], of: u32) -> Vec<Count> {
        hits.iter().map(|&hits| Count { hits, of }).collect()
    }

    fn sequential() -> GateConfig {
        GateConfig { rule: Rule::Sequential, ..GateConfig::default() }
    }

    #[test]
    fn the_shift_gives_the_gain_that_was_asked_for() {
        let chances = [LEAST_CHANCE, 0.1, 0.4, 0.9];
        for (gain, mean) in [(0.0, 0.35), (0.1, 0.45), (0.6, 0.95), (1.0, 1.0)] {
            let odds_ratio = odds_ratio_for(&chances, gain);
            let reached = chances.iter().map(|&chance| shifted(chance, odds_ratio)).sum::<f64>() / 4.0;
            assert!((reached - mean).abs() < 1e-3, "{gain}: {reached}");
        }
    }

    #[test]
    fn beliefs_lie_between_the_task_and_the_pool() {
        let belief = Belief::new(&[Count { hits: 0, of: 6 }, Count { hits: 6, of: 6 }, Count::default()]);
        for (quantiles, expected) in belief.0.iter().zip([0.125, 0.875, 0.5]) {
            assert!((quantiles.iter().sum::<f64>() / QUANTILES as f64 - expected).abs() < 0.01);
        }
    }

    #[test]
    fn larger_gains_and_more_tasks_are_detected_more_often() {
        let (val, guards) = (counts(&[0, 0, 0, 0, 1, 1, 0, 2, 0, 1], 3), counts(&[3; 5], 3));
        let chance = |val: &[Count], gain| forecast(&sequential(), val, &guards, gain, 100).accept_chance;
        let chances = [chance(&val, 0.0), chance(&val, 0.1), chance(&val.repeat(4), 0.1), chance(&val, 0.6)];
        assert!(chances.is_sorted() && chances[0] <= 0.15 && chances[3] > 0.95, "{chances:?}");
        assert_eq!(chance(&val, 0.1), chances[1]);
    }

    #[test]
    fn the_whole_fixed_rule_costs_three_attempts_a_task() {
        let config = GateConfig { rule: Rule::Fixed, stop_early: false, ..GateConfig::default() };
        let forecast = forecast(&config, &counts(&[1; 10], 3), &counts(&[3; 13], 3), 0.2, 20);
        assert_eq!((forecast.parent_trials, forecast.child_trials), (69.0, 69.0));
    }

    #[test]
    fn lopsided_and_missing_measurements_give_a_forecast() {
        for val in [counts(&[0; 12], 0), counts(&[0; 300], 30), counts(&[0, 0, 0, 0, 500], 500)] {
            assert!(forecast(&sequential(), &val, &counts(&[50; 40], 50), 0.5, 10).accept_chance > 0.5);
        }
        let none = forecast(&sequential(), &[], &[], 0.5, 10);
        assert_eq!([none.accept_chance, none.parent_trials, none.child_trials], [0.0; 3]);
    }
}
