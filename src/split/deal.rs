//! Dealing the targets into Dev, Val and Test, balanced on difficulty and failure mode.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Splits;
use crate::digest::Hasher;
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SplitConfig {
    pub seed: u64,
    /// Baseline attempts per task.
    pub attempts: u32,
    pub dev: f64,
    pub val: f64,
    pub test: f64,
}

impl Default for SplitConfig {
    fn default() -> Self {
        Self { seed: 0, attempts: 3, dev: 0.3, val: 0.4, test: 0.3 }
    }
}

impl SplitConfig {
    pub fn validate(&self) -> Result<()> {
        if self.attempts == 0
            || ![self.dev, self.val, self.test].iter().all(|share| share.is_finite() && *share > 0.0)
        {
            return Err(Error::new("[split] attempts, dev, val and test must be above 0")
                .hint("correct or remove the key"));
        }
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct Target {
    pub id: String,
    pub difficulty: String,
    pub failure_mode: String,
    pub passes: u32,
}

/// Lines the targets up by stratum, in seeded order within each, and gives each in turn to the split that is
/// furthest behind its share. Any run of neighbours, and so any stratum, is then divided in those shares.
pub fn deal(mut targets: Vec<Target>, mut guard: Vec<String>, config: &SplitConfig) -> Result<Splits> {
    if targets.len() < 3 {
        return Err(Error::new(format!(
            "only {} tasks are learnable, and Dev, Val and Test need one each",
            targets.len()
        ))
        .hint("add tasks that the student sometimes solves, or give your own buckets with --labels"));
    }
    targets.sort_by_cached_key(|target| {
        let mut lot = Hasher::default();
        lot.add(config.seed.to_le_bytes()).add(&target.id);
        (target.difficulty.clone(), target.passes > 0, target.failure_mode.clone(), lot.finish())
    });
    let shares = [config.dev, config.val, config.test];
    let mut lists: [Vec<String>; 3] = Default::default();
    for target in targets {
        let load = |split: usize| (lists[split].len() as f64 + 0.5) / shares[split];
        let behind = (0..3)
            .min_by(|&a, &b| lists[b].is_empty().cmp(&lists[a].is_empty()).then(load(a).total_cmp(&load(b))));
        lists[behind.expect("there are three splits")].push(target.id);
    }
    lists.iter_mut().for_each(|ids| ids.sort());
    guard.sort();
    let [dev, val, test] = lists;
    Ok(Splits { dev, val, test, guard })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets() -> Vec<Target> {
        let target = |n: usize| {
            let (difficulty, mode) = (["easy", "hard"][n % 2], ["loop", "no_action", "tool_errors"][n % 3]);
            Target {
                id: format!("{difficulty}-{mode}-{n}"),
                difficulty: difficulty.into(),
                failure_mode: mode.into(),
                passes: 0,
            }
        };
        (0..60).map(target).collect()
    }

    #[test]
    fn every_stratum_is_divided_in_the_configured_shares() {
        let splits = deal(targets(), vec![], &SplitConfig::default()).unwrap();
        for stratum in ["easy-loop", "hard-loop", "easy-no_action", "hard-tool_errors"] {
            let within = |ids: &[String]| ids.iter().filter(|id| id.starts_with(stratum)).count();
            assert_eq!([within(&splits.dev), within(&splits.val), within(&splits.test)], [3, 4, 3]);
        }
    }

    #[test]
    fn only_the_seed_changes_the_deal() {
        let seeded =
            |seed, targets| deal(targets, vec![], &SplitConfig { seed, ..SplitConfig::default() }).unwrap();
        assert_eq!(seeded(1, targets()), seeded(1, targets().into_iter().rev().collect()));
        assert_ne!(seeded(1, targets()), seeded(2, targets()));
    }
}
