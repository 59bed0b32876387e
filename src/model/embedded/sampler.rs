//! Drawing the next token from logits.

use crate::error::{Error, Result};
use crate::model::Sampling;

const DEFAULT_TEMPERATURE: f64 = 0.4;
const DEFAULT_TOP_P: f64 = 0.9;
/// Tokens under e^-20 of the likeliest are never drawn. Together they weigh about 0.0001 at most.
const NEGLIGIBLE: f32 = -20.0;

#[derive(Debug, Clone, Copy)]
pub struct Sampler {
    pub temperature: f32,
    pub top_p: f32,
}

impl Sampler {
    pub fn new(sampling: Sampling) -> Result<Self> {
        let temperature = sampling.temperature.unwrap_or(DEFAULT_TEMPERATURE);
        let top_p = sampling.top_p.unwrap_or(DEFAULT_TOP_P);
        if !(0.0..=2.0).contains(&temperature) || !(0.0..=1.0).contains(&top_p) {
            return Err(Error::new(format!(
                "cannot sample with temperature {temperature} and top_p {top_p}"
            ))
            .hint("use a temperature from 0 to 2 and a top_p from 0 to 1"));
        }
        Ok(Self { temperature: temperature as f32, top_p: top_p as f32 })
    }

    pub fn choices(self, logits: &[f32]) -> Choices {
        let (mut best, mut top) = (0, f32::NEG_INFINITY);
        for (token, &logit) in logits.iter().enumerate() {
            if logit > top {
                (best, top) = (token as u32, logit);
            }
        }
        let floor = top + NEGLIGIBLE * self.temperature;
        let likely = logits.iter().zip(0..).filter(|(logit, _)| **logit > floor);
        let mut weights: Vec<(f32, u32)> =
            likely.map(|(logit, token)| (((logit - top) / self.temperature).exp(), token)).collect();
        weights.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let mut total = 0.0;
        for (weight, _) in &mut weights {
            total += *weight;
            *weight = total;
        }
        let last = weights.partition_point(|(so_far, _)| *so_far < total * self.top_p);
        // At temperature 0 nothing is above the floor.
        Choices(weights.get(..=last).unwrap_or(&[(1.0, best)]).into())
    }
}

/// The tokens that may come next, never none, each with the sum of the weights up to it.
pub struct Choices(Box<[(f32, u32)]>);

impl Choices {
    pub fn draw(&self, random: &mut fastrand::Rng) -> u32 {
        let mass = self.0[self.0.len() - 1].0 * random.f32();
        self.0[self.0.partition_point(|(so_far, _)| *so_far < mass)].1
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_tempered_nucleus() {
        let logits = [0.1f32, 0.6, 0.3].map(f32::ln);
        for (temperature, top_p, expected) in [
            (1.0, 1.0, [0.1, 0.6, 0.3]),
            (1.0, 0.8, [0.0, 2.0 / 3.0, 1.0 / 3.0]),
            (0.5, 1.0, [1.0 / 46.0, 36.0 / 46.0, 9.0 / 46.0]),
            (0.0, 1.0, [0.0, 1.0, 0.0]),
            (1.0, 0.0, [0.0, 1.0, 0.0]),
        ] {
            let (mut random, mut shares) = (fastrand::Rng::with_seed(1), [0.0f32; 3]);
            for _ in 0..10_000 {
                shares[Sampler { temperature, top_p }.choices(&logits).draw(&mut random) as usize] += 1e-4;
            }
            assert!(
                shares.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.015),
                "{shares:?} {expected:?}"
            );
        }
    }

    #[test]
    fn impossible_settings_are_refused() {
        assert!(Sampler::new(Sampling { temperature: Some(f64::NAN), top_p: None }).is_err());
        assert!(Sampler::new(Sampling { temperature: None, top_p: Some(1.5) }).is_err());
    }
}
