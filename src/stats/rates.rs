//! pass@1, pass@k, pass^k and the fragility gap.

use serde::{Deserialize, Serialize};

const Z_95: f64 = 1.959_963_984_540_054;

/// How often something happened, such as passes out of one task's valid attempts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Count {
    pub hits: u32,
    pub of: u32,
}

impl Count {
    pub fn add(&mut self, hit: bool) {
        self.hits += u32::from(hit);
        self.of += 1;
    }

    pub fn share(self) -> f64 {
        f64::from(self.hits) / f64::from(self.of)
    }

    /// The chance that `k` attempts drawn from these all pass.
    pub fn all_of(self, k: u32) -> f64 {
        (0..k).map(|drawn| f64::from(self.hits.saturating_sub(drawn)) / f64::from(self.of - drawn)).product()
    }

    /// The chance that at least one of `k` attempts drawn from these passes.
    pub fn any_of(self, k: u32) -> f64 {
        1.0 - Count { hits: self.of - self.hits, of: self.of }.all_of(k)
    }
}

impl FromIterator<bool> for Count {
    fn from_iter<I: IntoIterator<Item = bool>>(outcomes: I) -> Self {
        let mut count = Count::default();
        outcomes.into_iter().for_each(|hit| count.add(hit));
        count
    }
}

impl std::fmt::Display for Count {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.hits, self.of)
    }
}

/// A value with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    pub fn percent(self) -> String {
        format!("{:.1}% ({:.0}-{:.0})", self.value * 100.0, self.low * 100.0, self.high * 100.0)
    }

    /// As a change in percentage points.
    pub fn points(self) -> String {
        // Adding zero turns -0.0 into 0.0.
        let [value, low, high] =
            [self.value, self.low, self.high].map(|share| (share * 1000.0).round() / 10.0 + 0.0);
        format!("{value:+.1} points (95%: {low:+.1} to {high:+.1})")
    }

    /// Wilson's interval for the mean of scores in 0..=1. Scores between the ends only make it conservative.
    pub fn of_scores(scores: impl ExactSizeIterator<Item = f64>) -> Self {
        let n = scores.len() as f64;
        let value = scores.sum::<f64>() / n;
        let pull = Z_95 * Z_95 / n;
        let centre = (value + pull / 2.0) / (1.0 + pull);
        let reach = Z_95 * (value * (1.0 - value) / n + pull / (4.0 * n)).sqrt() / (1.0 + pull);
        Self { value, low: (centre - reach).clamp(0.0, value), high: (centre + reach).clamp(value, 1.0) }
    }

    /// The mean of paired differences in -1..=1. Half a task is added to each cell of the paired table
    /// (Agresti and Min), so that a few identical differences do not give an interval of no width.
    pub fn of_differences(differences: &[f64]) -> Self {
        let sum: f64 = differences.iter().sum();
        let value = sum / differences.len() as f64;
        let n = differences.len() as f64 + 2.0;
        let centre = sum / n;
        let squares = differences.iter().map(|difference| difference * difference).sum::<f64>() + 1.0;
        let reach = Z_95 * ((squares / n - centre * centre) / n).sqrt();
        Self { value, low: (centre - reach).clamp(-1.0, value), high: (centre + reach).clamp(value, 1.0) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub tasks: usize,
    /// At most the fewest valid attempts that any task has.
    pub k: u32,
    pub pass_at_1: Estimate,
    pub pass_at_k: Estimate,
    pub pass_all_k: Estimate,
    pub fragility_gap: Estimate,
}

impl Rates {
    /// Tasks with no valid attempt are left out; with none left there are no rates.
    pub fn of(counts: &[Count], k: u32) -> Option<Self> {
        let counts: Vec<Count> = counts.iter().copied().filter(|count| count.of > 0).collect();
        let k = counts.iter().map(|count| count.of).min()?.min(k);
        let mean =
            |score: &dyn Fn(Count) -> f64| Estimate::of_scores(counts.iter().map(|&count| score(count)));
        Some(Self {
            tasks: counts.len(),
            k,
            pass_at_1: mean(&Count::share),
            pass_at_k: mean(&|count| count.any_of(k)),
            pass_all_k: mean(&|count| count.all_of(k)),
            fragility_gap: mean(&|count| (count.any_of(k) - count.all_of(k)).max(0.0)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_of_three_attempts() {
        let counts = [0, 1, 2, 3].map(|hits| Count { hits, of: 3 });
        let rates = Rates::of(&counts, 3).unwrap();
        assert_eq!(rates.pass_at_1.value, 0.5);
        assert_eq!(rates.pass_at_k.value, 0.75);
        assert_eq!(rates.pass_all_k.value, 0.25);
        assert_eq!(rates.fragility_gap.value, 0.5);
    }

    #[test]
    fn more_attempts_than_k_are_averaged_over_every_draw() {
        let count = Count { hits: 2, of: 5 };
        assert!((count.any_of(3) - 0.9).abs() < 1e-12);
        assert!((count.all_of(2) - 0.1).abs() < 1e-12);
    }

    #[test]
    fn wilson_matches_its_tabulated_value() {
        let estimate = Estimate::of_scores((0..10).map(|task| f64::from(task < 8)));
        assert!((estimate.low - 0.4902).abs() < 1e-4 && (estimate.high - 0.9433).abs() < 1e-4);
    }

    #[test]
    fn no_valid_attempt_gives_no_rate() {
        assert_eq!(Rates::of(&[Count::default()], 3), None);
    }
}
