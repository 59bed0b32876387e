//! The matched-budget control: the first side is retried until it has spent the second side's tokens.

use serde::{Deserialize, Serialize};

use super::pool::Chosen;
use crate::cycle::{Arm, Trials};
use crate::error::{Error, Result};
use crate::trial::{Lane, Purpose, Runner, Trial};

/// A side that gives up at once would otherwise be started hundreds of times.
pub(super) const MOST_TRIES: u32 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Tokens {
    /// Prompt and output tokens
    All,
    /// Output tokens only
    Output,
}

impl Tokens {
    fn of(self, trial: &Trial) -> u64 {
        let usage = trial.cost.usage;
        usage.output_tokens + if self == Self::All { usage.prompt_tokens } else { 0 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Matched {
    pub tokens: Tokens,
    pub retries: usize,
    /// Failed attempts that used up their tries before their tokens.
    pub cut_short: usize,
}

pub(super) struct Retried {
    /// Each attempt's tries, in order.
    pub tries: Vec<Vec<Trial>>,
    pub summary: Matched,
}

impl Retried {
    /// Retrying ends at a pass, so an attempt's last try is its result.
    pub fn last_tries(&self) -> Trials<'_> {
        self.tries.iter().filter_map(|tries| tries.last()).collect()
    }
}

pub(super) async fn retry(
    runner: &Runner,
    control: &Arm,
    chosen: &Chosen,
    first_tries: &[&Trial],
    rivals: &[&Trial],
    tokens: Tokens,
) -> Result<Retried> {
    let Purpose::Compare(lane) = control.purpose else { unreachable!("a comparison's arms have lanes") };
    if rivals.iter().any(|rival| rival.symptoms.turns > 0) && rivals.iter().all(|rival| tokens.of(rival) == 0)
    {
        return Err(Error::new(
            "the student's server reports no token counts, so there is no budget to match",
        )
        .hint("compare without --matched-budget, or use a server that reports usage"));
    }
    let mut tries: Vec<Vec<Trial>> = first_tries.iter().map(|&trial| vec![trial.clone()]).collect();
    let owed = |tries: &[Vec<Trial>]| -> Vec<usize> {
        let is_owed = |&index: &usize| {
            let (tries, rival) = (&tries[index], rivals[index]);
            rival.passed().is_some()
                && tries.iter().all(|trial| trial.passed() == Some(false))
                && tries.iter().map(|trial| tokens.of(trial)).sum::<u64>() < tokens.of(rival)
        };
        (0..rivals.len()).filter(is_owed).collect()
    };
    // Lanes 0 and 1 are the two sides, so the second try takes lane 2.
    for side in 2..=MOST_TRIES {
        let due = owed(&tries);
        if due.is_empty() {
            break;
        }
        let arm = Arm { purpose: Purpose::Compare(Lane { side, ..lane }), ..control.clone() };
        // An arm's trials go through the tasks in order, once for each attempt.
        let spec = |&index: &usize| {
            arm.spec(runner, &chosen.tasks[index % chosen.tasks.len()], rivals[index].key.attempt)
        };
        let trials = runner
            .run_stage(&format!("matching the budget: try {side}"), &Vec::from_iter(due.iter().map(spec)))
            .await?;
        due.into_iter().zip(trials).for_each(|(index, trial)| tries[index].push(trial));
    }
    let retries = tries.iter().map(|tries| tries.len() - 1).sum();
    Ok(Retried { summary: Matched { tokens, retries, cut_short: owed(&tries).len() }, tries })
}
