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

impl Fault {
    pub fn new(kind: FaultKind, block: &str, detail: impl Into<String>) -> Self {
        Self { kind, block: block.into(), detail: detail.into() }
    }

    /// JavaScript engines report exhausted memory as an exception, so it is told apart by its text.
    pub(crate) fn classified(mut self) -> Self {
        const SIGNS: [&str; 6] = [
            "out of memory",
            "threw null",
            "stack overflow",
            "maximum call stack",
            "string too long",
            "invalid string length",
        ];
        let detail = self.detail.to_lowercase();
        if self.kind == FaultKind::Threw && SIGNS.iter().any(|sign| detail.contains(sign)) {
            self.kind = FaultKind::OutOfMemory;
            self.detail
                .push_str("; it ran out of memory or stack, so bound what it keeps and how deep it recurses");
        }
        self
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.block, self.detail)
    }
}
