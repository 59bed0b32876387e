//! The ways in which a harness's own files can be at fault.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The file's path within the harness.
    pub block: String,
    /// What is wrong and how to correct it.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    OutsideSurface,
    TooLarge,
    SyntaxError,
    /// An import, global, event or method that the host does not offer.
    Unsupported,
    /// A power that belongs to another phase.
    WrongPhase,
    Threw,
    EndlessLoop,
    OutOfMemory,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.block, self.detail)
    }
}
