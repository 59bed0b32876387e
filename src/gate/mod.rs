//! Whether a candidate replaces its parent: pure decisions over outcomes, with no I/O.
//!
//! A caller asks [`next`] what to run, records the outcomes and asks again, until there is a decision.

mod fixed;
mod forecast;
mod guards;
mod outcomes;
mod rank;
mod reason;
mod sequential;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use forecast::{Forecast, forecast};
pub use outcomes::{Group, Outcome, Outcomes, Side, Slot, TaskOutcomes};
pub use reason::{Reason, Rejection};

use crate::error::{Error, Result};
use crate::stats;

/// The sign flips that the sequential rule goes through grow as alpha shrinks.
const LEAST_ALPHA: f64 = 0.001;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Fixed,
    #[default]
    Sequential,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GateConfig {
    pub rule: Rule,
    pub alpha: f64,
    /// Whether the fixed rule skips the trials that cannot change its verdict.
    pub stop_early: bool,
    /// Whether a candidate's trials start from its parent's.
    pub replay: bool,
}

impl Default for GateConfig {
    fn default() -> Self {
        Self { rule: Rule::default(), alpha: 0.15, stop_early: true, replay: true }
    }
}

impl GateConfig {
    pub fn validate(&self) -> Result<()> {
        if (LEAST_ALPHA..0.5).contains(&self.alpha) {
            return Ok(());
        }
        Err(Error::new(format!("[gate] alpha is {}", self.alpha))
            .hint(format!("give a value of at least {LEAST_ALPHA} and below 0.5, such as 0.15")))
    }

    /// With fewer Val tasks than this, no block can be accepted.
    pub fn smallest_val(&self) -> usize {
        stats::wins_needed(self.alpha) as usize
    }

    /// The most trials that one side of one decision can take.
    pub fn most_trials(&self, val: usize, guards: usize) -> usize {
        match self.rule {
            Rule::Fixed => (val + guards) * fixed::ATTEMPTS as usize,
            Rule::Sequential => {
                val * sequential::ROUNDS as usize + guards * guards::most_attempts(guards) as usize
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    Run(Vec<Slot>),
    Decided(Decision),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub rejection: Option<Rejection>,
    pub tally: Tally,
}

/// The paired evidence behind a decision.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub fixed: u32,
    pub broken: u32,
    pub p_value: f64,
    /// Val tasks left unfinished because they could not have changed the verdict.
    pub unfinished: u32,
    /// Pairs left out because the rig failed.
    pub dropped: u32,
    /// `None` when the guards were not run.
    pub guards_lost: Option<u32>,
}

impl Default for Tally {
    fn default() -> Self {
        Self { fixed: 0, broken: 0, p_value: 1.0, unfinished: 0, dropped: 0, guards_lost: None }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} fixed, {} broken, p = {}", self.fixed, self.broken, stats::show_p(self.p_value))?;
        let counts = [
            (self.unfinished, "unfinished"),
            (self.dropped, "dropped"),
            (self.guards_lost.unwrap_or(0), "of the guards lost"),
        ];
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}

/// The trials to run now, or the decision. Where a rule could stop after any trial or pair of trials, it
/// asks for at most `width` of them at a time.
pub fn next(config: &GateConfig, outcomes: &Outcomes, width: usize) -> Next {
    let mut next = match config.rule {
        Rule::Fixed => fixed::next(config, outcomes, width),
        Rule::Sequential => sequential::next(config, outcomes, width),
    };
    if let Next::Decided(Decision { rejection: rejection @ None, .. }) = &mut next {
        *rejection = unequal_invalid_rates(outcomes);
    }
    next
}

/// Takes a decision to its end, where a trial is a plain function call, as in a simulation.
pub fn drive(
    config: &GateConfig,
    mut outcomes: Outcomes,
    width: usize,
    mut trial: impl FnMut(Slot) -> Outcome,
) -> Decision {
    loop {
        match next(config, &outcomes, width) {
            Next::Run(slots) => slots.into_iter().for_each(|slot| outcomes.record(slot, trial(slot))),
            Next::Decided(decision) => return decision,
        }
    }
}

fn unequal_invalid_rates(outcomes: &Outcomes) -> Option<Rejection> {
    let (parent, child) = (outcomes.invalid(Side::Parent), outcomes.invalid(Side::Child));
    (stats::clearly_higher(parent, child) || stats::clearly_higher(child, parent)).then(|| {
        Reason::UnequalInvalidRates
            .because(format!("{child} of its trials were invalid, against {parent} of its parent's"))
    })
}
