//! Strict mode: code walks a plan tree, and the model fills in one step at a time. docs/strict.md is the manual.

mod answer;
mod ask;
pub mod calibrate;
mod check;
mod conclude;
mod dataflow;
mod difficulty;
mod engine;
mod leaf;
mod log;
mod record;
mod store;
mod tree;
mod verify;
mod view;
mod walk;
mod workspace;

use std::path::Path;

pub use check::Check;
pub use log::{Entry, Refusal};
pub use tree::Tree;

use self::engine::Engine;
use super::session::Session;
use super::{Job, Outcome, Step};

#[derive(Debug, Clone, Copy, Default)]
pub struct Options<'a> {
    /// A command that succeeds when the job is done. It may grade the work with a line `score: N`.
    pub oracle: Option<&'a str>,
    /// A step with more inputs or edges than this is split, whatever the model says.
    pub split_above: Option<u32>,
    /// A folder in which the run is logged, and from which it resumes.
    pub journal: Option<&'a Path>,
}

/// Runs one trial's agent, as `agent::run` does.
pub async fn run(job: Job<'_>, options: Options<'_>, record: &mut (dyn FnMut(Step) + Send)) -> Outcome {
    let mut session = Session::new(job, record);
    let result = async { Engine::start(&mut session, options).await?.run().await }.await;
    session.end(result)
}

/// What the log of a finished run shows: whether the whole goal was verified, and the answer.
pub fn conclusion(steps: &[Step]) -> Option<(bool, &str)> {
    steps.iter().rev().find_map(|step| match step {
        Step::Plan(Entry::Concluded { verified, answer }) => Some((*verified, answer.as_str())),
        _ => None,
    })
}
