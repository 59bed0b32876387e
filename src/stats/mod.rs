//! Exact tests and intervals. The task is the unit throughout.

mod exact;
mod looks;
mod paired;
mod rates;

pub use exact::{clearly_higher, mcnemar, wins_needed};
pub use looks::{Look, fixed_and_broken, p_after_looks};
pub use paired::{Comparison, show_p};
pub use rates::{Count, Estimate, Rates};
