//! The ways of choosing blocks that are compared, and the experiments on them.

use evolve::gate::{self, GateConfig, Group, Outcomes, Side, Slot};
use evolve::stats::Count;
use serde::Deserialize;

use crate::harness::{Harness, Student};
use crate::world::{Block, GOOD, World, logistic};

const INSTALL_TRIALS: f64 = 2.0;
pub const CANDIDATES_PER_PARENT: u32 = 6;
const ANY_GAIN_ATTEMPTS: u32 = 3;

#[derive(Clone)]
pub struct Method {
    pub name: &'static str,
    /// Without a gate, any block that passes more Val attempts than its parent is kept.
    pub gate: Option<GateConfig>,
    /// The share of blocks that can be replayed.
    pub replayable: f64,
    pub parent_trials: ParentTrials,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ParentTrials {
    /// As in the product: an accepted child's gate trials serve as the next parent's.
    Reused,
    /// A new parent starts with no trials.
    Afresh,
    /// Reused and never charged, which is the most that a cache of them could save.
    Free,
}

#[derive(Clone, Copy, Default)]
pub struct Decisions {
    /// For each kind of block.
    pub kept: [f64; 4],
    pub trials_per_candidate: f64,
    pub trials_per_good_block: f64,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Campaign {
    /// In points of pass@1 on the unseen tasks.
    pub lift: f64,
    pub trials: f64,
    pub proposals: u32,
    /// The blocks of each kind in the final harness.
    pub kept: [u32; 4],
}

impl Method {
    pub fn with_alpha(self, alpha: f64) -> Self {
        Self { gate: self.gate.map(|gate| GateConfig { alpha, ..gate }), ..self }
    }

    /// Gives the child if it is kept.
    fn judge(
        &self,
        world: &World,
        bare: &mut Harness,
        parent: &mut Harness,
        block: Block,
        student: &mut Student,
    ) -> Option<Harness> {
        let mut child = parent.with(block, &mut student.random);
        let replays = student.random.f64() < self.replayable;
        student.trials += INSTALL_TRIALS;
        let mut trial = |slot: Slot| match slot.side {
            Side::Parent if self.parent_trials == ParentTrials::Free => {
                let paid = student.trials;
                let passed = parent.live(slot, student);
                student.trials = paid;
                passed
            }
            Side::Parent => parent.live(slot, student),
            Side::Child if replays => child.replayed(parent, slot, student),
            Side::Child => child.live(slot, student),
            Side::Bare => bare.live(slot, student),
        };
        let kept = match &self.gate {
            Some(config) => {
                let outcomes = Outcomes::new(world.val, world.guards);
                gate::drive(config, outcomes, 1, |slot| trial(slot).into()).rejection.is_none()
            }
            None => {
                let [parent_passes, child_passes] = [Side::Parent, Side::Child].map(|side| {
                    let attempts = |task| {
                        (1..=ANY_GAIN_ATTEMPTS).map(move |attempt| Slot {
                            group: Group::Val,
                            task,
                            side,
                            attempt,
                        })
                    };
                    (0..world.val).flat_map(attempts).filter(|&slot| trial(slot)).count()
                });
                child_passes > parent_passes
            }
        };
        kept.then_some(child)
    }

    /// Each run judges several candidates against one parent.
    pub fn decisions(&self, world: &World, seeds: impl Iterator<Item = u64>) -> Decisions {
        let (mut proposed, mut kept, mut trials) = ([0.0; 4], [0.0; 4], 0.0);
        for mut student in seeds.map(Student::new) {
            let mut parent = Harness::start(world, &mut student.random);
            let mut bare = parent.clone();
            for _ in 0..CANDIDATES_PER_PARENT {
                let kind = world.draw_kind(&mut student.random);
                proposed[kind] += 1.0;
                let child = self.judge(world, &mut bare, &mut parent, world.blocks[kind], &mut student);
                kept[kind] += f64::from(child.is_some());
            }
            trials += student.trials;
        }
        Decisions {
            kept: std::array::from_fn(|kind| kept[kind] / proposed[kind]),
            trials_per_candidate: trials / proposed.iter().sum::<f64>(),
            trials_per_good_block: trials / kept[GOOD],
        }
    }

    /// How often a block is kept within so many offers to one parent, with a new parent for each run.
    pub fn share_kept(
        &self,
        world: &World,
        block: Block,
        offers: u32,
        seeds: impl Iterator<Item = u64>,
    ) -> f64 {
        let kept = seeds.map(Student::new).map(|mut student| {
            let mut parent = Harness::start(world, &mut student.random);
            let mut bare = parent.clone();
            (0..offers).any(|_| self.judge(world, &mut bare, &mut parent, block, &mut student).is_some())
        });
        kept.collect::<Count>().share()
    }

    /// How often an unchanged harness is kept, when its parent's trials are those that won it a false accept.
    pub fn share_kept_after_luck(&self, world: &World, seeds: impl Iterator<Item = u64>) -> f64 {
        let kept = seeds.map(Student::new).map(|mut student| {
            loop {
                let mut bare = Harness::start(world, &mut student.random);
                let mut start = bare.clone();
                if let Some(mut lucky) = self.judge(world, &mut bare, &mut start, Block::IDLE, &mut student) {
                    break self.judge(world, &mut bare, &mut lucky, Block::IDLE, &mut student).is_some();
                }
            }
        });
        kept.collect::<Count>().share()
    }

    /// Stacks blocks until the budget is spent. A decision that would end after that is lost.
    pub fn campaign(&self, world: &World, seed: u64) -> Campaign {
        let mut student = Student::new(seed);
        let mut unseen = world.draw_targets(world.unseen, &mut student.random);
        let points =
            |logits: &[f64]| 100.0 * logits.iter().copied().map(logistic).sum::<f64>() / logits.len() as f64;
        let start = points(&unseen);
        let mut parent = Harness::start(world, &mut student.random);
        let mut bare = parent.clone();
        let mut campaign = Campaign::default();
        let mut unpaid_dev_trials = world.dev as f64;
        while student.trials < world.budget && campaign.proposals < world.most_proposals {
            student.trials += std::mem::take(&mut unpaid_dev_trials);
            campaign.proposals += 1;
            let kind = world.draw_kind(&mut student.random);
            let child = self.judge(world, &mut bare, &mut parent, world.blocks[kind], &mut student);
            if let Some(child) = child.filter(|_| student.trials <= world.budget) {
                parent = match self.parent_trials {
                    ParentTrials::Afresh => child.with(Block::IDLE, &mut student.random),
                    ParentTrials::Reused | ParentTrials::Free => child,
                };
                unseen
                    .iter_mut()
                    .for_each(|logit| *logit += world.blocks[kind].targets.draw(&mut student.random));
                campaign.kept[kind] += 1;
                // The install trials ran on Dev, and the product counts them towards the pass.
                unpaid_dev_trials = world.dev as f64 - INSTALL_TRIALS;
            }
        }
        Campaign { lift: points(&unseen) - start, trials: student.trials.min(world.budget), ..campaign }
    }
}
