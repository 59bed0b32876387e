//! Budgets and the split threshold, from what the run has shown so far.

use super::engine::Engine;
use super::tree::{Node, Status};

/// Where the model gives no prior.
const MEDIUM: f64 = 0.5;

impl Engine<'_, '_, '_> {
    /// From 0 to 1: the share of a hard step's allowance that the step has used, on five counts.
    fn observed(&self, node: &Node) -> f64 {
        let (effort, limits, tries) =
            (node.effort, self.session.job.limits, f64::from(self.settings.hard_tries));
        let shares = [
            f64::from(effort.tries.saturating_sub(1)) / (tries - 1.0).max(1.0),
            f64::from(effort.failed_checks) / tries,
            effort.tokens as f64 / (tries * f64::from(limits.reply_tokens)),
            effort.ms as f64 / 1000.0 / (tries * limits.seconds / f64::from(limits.turns)),
            f64::from(node.depth.saturating_sub(1)) / f64::from(self.settings.deepest),
        ];
        shares.into_iter().fold(0.0, f64::max).min(1.0)
    }

    /// The model's prior counts only until a step has been seen through.
    pub fn tries_allowed(&self, id: usize) -> u32 {
        let seen = self.tree.closed.iter().map(|&node| self.observed(&self.tree.nodes[node]));
        let average = seen.reduce(|average, next| average + self.settings.tracking_rate * (next - average));
        let difficulty = average.or(self.tree.nodes[id].intent.difficulty).unwrap_or(MEDIUM);
        let (easy, hard) = (self.settings.easy_tries, self.settings.hard_tries);
        easy + (difficulty * f64::from(hard - easy)).round() as u32
    }

    /// The calibrated threshold, drawn up by each leaf that passes near it and down by each that gets stuck.
    pub fn split_threshold(&self) -> Option<f64> {
        let follow = |threshold: f64, &node: &usize| {
            let complexity = self.tree.complexity(node) as f64;
            let evidence = match self.tree.nodes[node].status {
                Status::Committed => threshold.max(complexity + 1.0),
                // A step with few inputs failed for another reason.
                _ if complexity < threshold / 2.0 => threshold,
                _ => threshold.min(complexity - 1.0).max(1.0),
            };
            threshold + self.settings.tracking_rate * (evidence - threshold)
        };
        Some(self.tree.closed.iter().fold(f64::from(self.split_above?), follow))
    }
}
