//! Finds the complexity at which a student's steps collapse: an up-down staircase, and a logistic fit.

use serde::{Deserialize, Serialize};

use super::Options;
use super::engine::Engine;
use super::log::{Entry, Intent, Role};
use super::tree::ROOT;
use crate::agent::job::{Flow, stop};
use crate::agent::session::Session;
use crate::agent::{Ending, Job, Outcome, Step};
use crate::sandbox::Command;

pub const HIGHEST_LEVEL: u32 = 64;
const ANSWER_FILE: &str = "chain.txt";
const WORDS: &str = "acorn apple arrow basket beach berry bottle bread bridge brush butter cabin camel candle carpet \
    castle cheese cherry cloud coffee copper cotton desert dragon eagle engine feather forest garden ginger hammer \
    harbor honey island jacket jungle kettle ladder lemon marble meadow mirror monkey needle ocean onion paper pencil \
    pepper piano pillow planet rabbit river rocket saddle shadow silver spider temple tiger tunnel violin wagon window";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Staircase {
    /// Each probe's level, and whether it passed.
    pub probes: Vec<(u32, bool)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// Where half of the steps pass.
    pub midpoint: f64,
    /// From three in four passing to one in four.
    pub band: (f64, f64),
    pub split_above: u32,
}

impl Staircase {
    /// Up after a pass and down after a failure. The stride doubles until the first turn, and halves from then on.
    pub fn next_level(&self) -> u32 {
        let (mut level, mut stride, mut turned) = (2_u32, 1_u32, false);
        for (index, &(at, passed)) in self.probes.iter().enumerate() {
            turned |= index > 0 && self.probes[index - 1].1 != passed;
            stride = if turned { stride.div_ceil(2) } else { (stride * 2).min(at).min(HIGHEST_LEVEL / 2) };
            level = if passed { at + stride } else { at.saturating_sub(stride) };
        }
        level.clamp(1, HIGHEST_LEVEL)
    }

    /// The most likely logistic curve on a grid.
    pub fn fit(&self) -> Fit {
        let likelihood = |&(midpoint, width): &(f64, f64)| -> f64 {
            let term = |&(level, passed): &(u32, bool)| {
                let past = (f64::from(level) - midpoint) / width;
                -(if passed { past } else { -past }).exp().ln_1p()
            };
            self.probes.iter().map(term).sum()
        };
        let midpoints = (2..=4 * HIGHEST_LEVEL + 2).map(|quarter| f64::from(quarter) / 4.0);
        let curves =
            midpoints.flat_map(|midpoint| (0..14).map(move |step| (midpoint, 0.25 * 1.4_f64.powi(step))));
        let best = curves.max_by(|a, b| likelihood(a).total_cmp(&likelihood(b)));
        let (midpoint, width) = best.expect("the grid has points");
        let band = ((midpoint - width * 3_f64.ln()).max(0.0), midpoint + width * 3_f64.ln());
        Fit { midpoint, band, split_above: (band.0 as u32).max(1) }
    }
}

/// One try at a real leaf whose closure has `level` notes and as many edges. The model is not shown the check.
pub async fn probe(job: Job<'_>, level: u32, record: &mut (dyn FnMut(Step) + Send)) -> (Outcome, bool) {
    let mut words = Vec::from_iter(WORDS.split_whitespace());
    fastrand::shuffle(&mut words);
    let chain = &words[..=level as usize];
    let instruction = format!(
        "The notes form a chain of words. Write all its words in order, from `{}` on, to `{ANSWER_FILE}`.",
        chain[0]
    );
    let mut session = Session::new(Job { instruction: &instruction, ..job }, record);
    let result = try_chain(&mut session, chain).await;
    let passed = result.as_ref().is_ok_and(|passed| *passed);
    (session.end(result.map(|_| Ending::Finished)), passed)
}

async fn try_chain(session: &mut Session<'_, '_>, chain: &[&str]) -> Flow<bool> {
    let (job, mut engine) = (session.job, Engine::start(session, Options::default()).await?);
    // Named by their words, the notes are shown out of order.
    let name = |link: usize| format!("note on {}", chain[link]);
    let step = |link: usize| Intent {
        consumes: Vec::from_iter(link.checked_sub(1).map(name)),
        produces: vec![name(link)],
        ..Intent::to(job.instruction)
    };
    engine.log(Entry::Planned {
        parent: ROOT,
        role: Role::Step,
        steps: (0..chain.len()).map(step).collect(),
    });
    for (node, pair) in (1..).zip(chain.windows(2)) {
        engine.log(Entry::Observed {
            node,
            output: format!("After {} comes {}.", pair[0], pair[1]),
            failed: false,
        });
        engine.log(Entry::Committed { node });
    }
    engine.work_on(chain.len()).await?;
    let written = job.sandbox.exec(Command::new(format!("cat {ANSWER_FILE}"))).await.map_err(stop)?.text();
    Ok(written.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).eq(chain.iter().copied()))
}
