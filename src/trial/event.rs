//! The one stream of events that feeds the progress display, `--json` and `status`.

use std::sync::Arc;

use super::Trial;
use crate::agent::Step;
use crate::model::Progress;

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A new piece of work, with the most trials that it can take.
    Stage {
        name: &'a str,
        trials: usize,
    },
    /// Something that the user should read.
    Note(&'a str),
    Model(&'a Progress),
    Step {
        task: &'a str,
        step: &'a Step,
    },
    /// An attempt is settled, now or in an earlier run.
    Trial {
        trial: &'a Trial,
        reused: bool,
    },
}

pub type Events = Arc<dyn Fn(Event<'_>) + Send + Sync>;
