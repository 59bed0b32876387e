//! What an agent is given, and how its run came out.

use super::{Ending, Limits};
use crate::error::Error;
use crate::harness::host::{Budget, Halt};
use crate::harness::{Fault, Harness};
use crate::model::{Model, ModelError};
use crate::sandbox::{Sandbox, SandboxError};

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub instruction: &'a str,
    pub harness: &'a Harness,
    pub model: &'a dyn Model,
    pub sandbox: &'a dyn Sandbox,
    pub limits: Limits,
}

impl Job<'_> {
    pub(super) fn budget(&self) -> Budget {
        let Limits { turns, tokens, seconds, .. } = self.limits;
        Budget { turns, tokens, seconds, native_tools: self.model.profile().native_tools }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub ending: Ending,
    /// Set when the ending is `BlockFault`.
    pub block_fault: Option<Fault>,
    /// Set when the ending is `RigFault`.
    pub rig_fault: Option<RigFault>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RigFault {
    pub error: Error,
    /// No retry can help, so the whole run should stop.
    pub fatal: bool,
}

/// An error is whatever ends the run early: a limit, an abort or a fault.
pub(super) type Flow<T = ()> = Result<T, Box<Outcome>>;

pub(super) fn stop(cause: impl Into<Outcome>) -> Box<Outcome> {
    Box::new(cause.into())
}

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        Self { ending, block_fault: None, rig_fault: None }
    }
}

impl From<Fault> for Outcome {
    fn from(fault: Fault) -> Self {
        Self { block_fault: Some(fault), ..Ending::BlockFault.into() }
    }
}

impl From<RigFault> for Outcome {
    fn from(fault: RigFault) -> Self {
        Self { rig_fault: Some(fault), ..Ending::RigFault.into() }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        RigFault { error, fatal: false }.into()
    }
}

impl From<SandboxError> for Outcome {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Killed => Ending::KilledSandbox.into(),
            SandboxError::Rig(error) => error.into(),
        }
    }
}

impl From<ModelError> for Outcome {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Overflow => Ending::ContextOverflow.into(),
            ModelError::OutOfTime => Ending::TimeLimit.into(),
            ModelError::Unavailable(error) => error.into(),
            ModelError::Fatal(error) => RigFault { error, fatal: true }.into(),
        }
    }
}

impl From<Halt> for Outcome {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Block(fault) => fault.into(),
            Halt::Sandbox(error) => error.into(),
            Halt::Rig(error) => error.into(),
        }
    }
}
