//! Harnesses: loading, hashing, the surface rule, and the TypeScript host.

mod compile;
mod fault;
mod folder;
pub(crate) mod host;
mod inspect;
mod phase;
mod power;
mod preflight;
pub mod strict;

pub(crate) use compile::transpile;
pub use fault::{Fault, FaultKind};
pub use folder::{Harness, MAX_BLOCK_BYTES, Skill};
pub use inspect::{BlockInfo, header, inspect};
pub use phase::{Action, Phase};
pub use power::out_of_phase;
pub use preflight::preflight;

/// The extension API, as a teacher reads it.
pub const API: &str = include_str!("api.md");
