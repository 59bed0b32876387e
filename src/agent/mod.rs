//! The student's loop and tools.

pub mod atif;
mod calls;
mod dry_run;
mod job;
mod lifecycle;
mod limits;
mod native;
pub mod pi;
mod prompt;
mod schema;
mod session;
mod step;
pub mod strict;
mod tools;

pub use dry_run::{DryRun, Parting};
pub use job::{Job, Outcome, RigFault};
pub use limits::Limits;
pub use native::run;
pub use step::{Ending, Step};

pub use crate::harness::Action;

/// Names the controller's behaviour in a trial's conditions. Raise it with any change to the loop, the default
/// prompt or the tools that a student could notice.
pub const VERSION: u32 = 1;
