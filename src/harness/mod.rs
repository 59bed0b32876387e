//! Harnesses: loading, hashing, the surface rule, and the TypeScript host.

mod fault;

pub use fault::{Fault, FaultKind};
