//! What a candidate cost to measure, and what it would cost to keep.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::measure::Played;
use crate::trial::{Cost, Purpose, Trial};

/// A rise in tokens per trial of this much is worth telling.
const NOTABLE_RISE: f64 = 1.25;
/// So is this much more of the prompt being read a second time.
const NOTABLE_REREADING: f64 = 0.15;

/// How the candidate's own trials were come by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effort {
    pub live: u32,
    /// Begun from the parent's replies.
    pub replayed: u32,
    pub ties: u32,
    pub replies_reused: u32,
    pub tools_rerun: u32,
    pub verifiers_rerun: u32,
}

impl Effort {
    pub(super) fn of(trials: &[Trial]) -> Self {
        let mut effort = Self::default();
        for trial in trials {
            let Some(replay) = trial.replay.as_ref().filter(|replay| replay.replies > 0) else {
                effort.live += 1;
                continue;
            };
            *(if replay.tie { &mut effort.ties } else { &mut effort.replayed }) += 1;
            effort.replies_reused += replay.replies;
            effort.tools_rerun += replay.tools;
            effort.verifiers_rerun += u32::from(!replay.tie);
        }
        effort
    }
}

/// Means per trial, over the attempts that both sides made.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Appetites {
    pub parent: Appetite,
    pub child: Appetite,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Appetite {
    pub prompt_tokens: f64,
    pub cached_tokens: f64,
    pub reread_tokens: f64,
    pub output_tokens: f64,
}

impl Appetites {
    pub(super) fn of(played: &Played) -> Option<Self> {
        fn costs(trials: &[Trial]) -> HashMap<(&str, u32), Cost> {
            let counted =
                trials.iter().filter(|trial| trial.key.purpose == Purpose::Gate && trial.passed().is_some());
            counted.map(|trial| ((trial.key.task.as_str(), trial.key.attempt), trial.cost)).collect()
        }
        let (parent, child) = (costs(&played.parent), costs(&played.child));
        let (parent, child): (Vec<Cost>, Vec<Cost>) =
            parent.iter().filter_map(|(attempt, cost)| Some((*cost, *child.get(attempt)?))).unzip();
        (!parent.is_empty()).then(|| Self { parent: Appetite::of(&parent), child: Appetite::of(&child) })
    }

    /// What a user should know before keeping the block.
    pub fn warnings(&self) -> Vec<String> {
        let Self { parent, child } = self;
        let mut warnings = Vec::new();
        let [was, now] = [parent, child].map(|side| side.reread_tokens / side.prompt_tokens.max(1.0));
        if now - was >= NOTABLE_REREADING {
            warnings.push(format!(
                "It defeats the prompt cache: the server reads {:.0}% of the prompt tokens a second time, against {:.0}% under its parent.",
                now * 100.0,
                was * 100.0
            ));
        }
        let tokens = [
            ("prompt", parent.prompt_tokens, child.prompt_tokens),
            ("output", parent.output_tokens, child.output_tokens),
        ];
        let rises: Vec<String> = tokens
            .into_iter()
            .filter(|&(_, was, now)| was > 0.0 && now >= was * NOTABLE_RISE)
            .map(|(kind, was, now)| format!("{kind} tokens from {was:.0} to {now:.0}"))
            .collect();
        if !rises.is_empty() {
            warnings.push(format!("It raises the cost of a trial: {}.", rises.join(", ")));
        }
        warnings
    }
}

impl Appetite {
    fn of(costs: &[Cost]) -> Self {
        let Cost { usage, reread_tokens, .. } = costs.iter().copied().sum();
        let mean = |total: u64| total as f64 / costs.len() as f64;
        Self {
            prompt_tokens: mean(usage.prompt_tokens),
            cached_tokens: mean(usage.cached_tokens),
            reread_tokens: mean(reread_tokens),
            output_tokens: mean(usage.output_tokens),
        }
    }
}
