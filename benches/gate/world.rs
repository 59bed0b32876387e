//! The simulated tasks and blocks. Each task has a logit, and an attempt passes with its logistic.

use evolve::gate::Group;
use fastrand::Rng;
use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
pub struct Normal {
    mean: f64,
    deviation: f64,
}

impl Normal {
    const fn new(mean: f64, deviation: f64) -> Self {
        Self { mean, deviation }
    }

    pub fn draw(self, random: &mut Rng) -> f64 {
        let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
        self.mean + self.deviation * radius * (std::f64::consts::TAU * random.f64()).cos()
    }
}

pub fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// What a block adds to each task's logit.
#[derive(Clone, Copy, Serialize)]
pub struct Block {
    pub targets: Normal,
    guards: Normal,
}

impl Block {
    pub const IDLE: Self = Self::new(0.0, 0.0);
    pub const GUARD_BREAKER: Self = Self { guards: Normal::new(-2.5, 0.35), ..KINDS[GOOD] };

    const fn new(shift: f64, noise: f64) -> Self {
        Self { targets: Normal::new(shift, noise), guards: Normal::new(shift, noise) }
    }

    pub fn change(self, group: Group) -> Normal {
        match group {
            Group::Val => self.targets,
            Group::Guard => self.guards,
        }
    }
}

/// Good, idle, shuffle and harmful.
const KINDS: [Block; 4] = [Block::new(0.9, 0.35), Block::IDLE, Block::new(-0.1, 0.7), Block::new(-0.9, 0.35)];
pub const GOOD: usize = 0;

/// The GEPA driver gets this as JSON, so that both sides simulate the same world.
#[derive(Clone, Copy, Serialize)]
pub struct World {
    pub targets: Normal,
    pub dev: usize,
    pub val: usize,
    pub guards: usize,
    pub unseen: usize,
    pub blocks: [Block; 4],
    shares: [f64; 4],
    pub budget: f64,
    pub most_proposals: u32,
}

impl World {
    pub const PLENTY: Self = Self {
        targets: Normal::new(-2.2, 1.5),
        dev: 14,
        val: 10,
        guards: 13,
        unseen: 500,
        blocks: KINDS,
        shares: [0.25; 4],
        budget: 600.0,
        most_proposals: u32::MAX,
    };
    const SCARCE: Self = Self { shares: [0.08, 0.32, 0.30, 0.30], ..Self::PLENTY };
    pub const BOTH: [Self; 2] = [Self::PLENTY, Self::SCARCE];

    /// Every shift is halved, and the noise stays.
    pub fn with_half_effect(mut self) -> Self {
        for block in &mut self.blocks {
            *block = Block::new(block.targets.mean / 2.0, block.targets.deviation);
        }
        self
    }

    /// Val tasks that all pass with one chance, and no guards to catch a false accept.
    pub fn flat(val: usize, chance: f64) -> Self {
        Self { targets: Normal::new((chance / (1.0 - chance)).ln(), 0.0), val, guards: 0, ..Self::PLENTY }
    }

    pub fn draw_targets(&self, count: usize, random: &mut Rng) -> Vec<f64> {
        (0..count).map(|_| self.targets.draw(random)).collect()
    }

    /// A task becomes a guard by passing one attempt.
    pub fn draw_guards(&self, random: &mut Rng) -> Vec<f64> {
        let guards = std::iter::repeat_with(|| {
            let logit = Normal::new(2.0, 2.0).draw(random);
            (random.f64() < logistic(logit)).then_some(logit)
        });
        guards.flatten().take(self.guards).collect()
    }

    /// An index into `blocks`.
    pub fn draw_kind(&self, random: &mut Rng) -> usize {
        let mut left = random.f64();
        let kind = self.shares.iter().position(|share| {
            left -= share;
            left < 0.0
        });
        kind.unwrap_or(self.shares.len() - 1)
    }
}
