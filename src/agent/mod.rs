//! The student's loop and tools.

mod limits;
mod step;

pub use limits::Limits;
pub use step::{Action, Ending, Step};
