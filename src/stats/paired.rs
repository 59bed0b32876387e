//! Two harnesses on the same tasks.

use serde::{Deserialize, Serialize};

use super::{Count, Estimate, Rates, mcnemar};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub before: Rates,
    pub after: Rates,
    /// The change in pass@1.
    pub lift: Estimate,
    /// Tasks that pass more of their attempts after.
    pub fixed: u32,
    pub broken: u32,
    pub p_value: f64,
}

impl Comparison {
    /// Each pair holds one task's passes before and after, over the same attempts.
    pub fn of(pairs: &[(Count, Count)], k: u32) -> Option<Self> {
        let (before, after): (Vec<Count>, Vec<Count>) =
            pairs.iter().copied().filter(|pair| pair.0.of > 0).unzip();
        let changes: Vec<f64> =
            before.iter().zip(&after).map(|(before, after)| after.share() - before.share()).collect();
        let fixed = changes.iter().filter(|&&change| change > 0.0).count() as u32;
        let broken = changes.iter().filter(|&&change| change < 0.0).count() as u32;
        Some(Self {
            before: Rates::of(&before, k)?,
            after: Rates::of(&after, k)?,
            lift: Estimate::of_differences(&changes),
            fixed,
            broken,
            p_value: mcnemar(fixed, broken),
        })
    }
}

impl std::fmt::Display for Comparison {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "pass@1 {}; {} fixed, {} broken, p = {}",
            self.lift.points(),
            self.fixed,
            self.broken,
            show_p(self.p_value)
        )
    }
}

/// Three decimals, or more where they would show a p-value as zero.
pub fn show_p(p_value: f64) -> String {
    if p_value < 0.001 { format!("{p_value:.1e}") } else { format!("{p_value:.3}") }
}
