//! Why a candidate is rejected.

use serde::{Deserialize, Serialize};

use crate::harness::{Fault, FaultKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Not exactly one file with a rationale.
    MalformedProposal,
    OutsideSurface,
    TooLarge,
    SyntaxError,
    Unsupported,
    WrongPhase,
    LiftedText,
    /// The parent already has this very file.
    NoChange,
    /// It would have done nothing in any recorded Dev trial.
    NeverActs,
    Threw,
    EndlessLoop,
    OutOfMemory,
    GamesVerifier,
    NoGain,
    BreaksGuards,
    RanksNoHigher,
    UnequalInvalidRates,
}

impl Reason {
    pub fn because(self, detail: impl Into<String>) -> Rejection {
        Rejection { reason: self, detail: detail.into() }
    }

    /// Whether the block itself could not be put to work, as opposed to being measured and found wanting.
    pub fn failed_to_install(self) -> bool {
        !matches!(self, Self::GamesVerifier | Self::NeverActs) && !self.comes_from_val()
    }

    /// Whether the candidate got as far as a decision on Val.
    pub fn comes_from_val(self) -> bool {
        matches!(self, Self::NoGain | Self::BreaksGuards | Self::RanksNoHigher | Self::UnequalInvalidRates)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    pub reason: Reason,
    pub detail: String,
}

impl From<Fault> for Rejection {
    fn from(fault: Fault) -> Self {
        let reason = match fault.kind {
            FaultKind::OutsideSurface => Reason::OutsideSurface,
            FaultKind::TooLarge => Reason::TooLarge,
            FaultKind::SyntaxError => Reason::SyntaxError,
            FaultKind::Unsupported => Reason::Unsupported,
            FaultKind::WrongPhase => Reason::WrongPhase,
            FaultKind::Threw => Reason::Threw,
            FaultKind::EndlessLoop => Reason::EndlessLoop,
            FaultKind::OutOfMemory => Reason::OutOfMemory,
        };
        reason.because(fault.to_string())
    }
}
