//! Comparisons between harnesses, and the HTML report.

mod bias;
mod compare;
mod page;
mod passage;
mod patch;

pub use bias::Bias;
pub use compare::{BlockEffect, Compared, Comparing, Design, Entrant, Pool, Side, Tokens, compare};
pub use page::{Written, write_report};
pub use passage::Passage;
pub use patch::{Patch, patches};
