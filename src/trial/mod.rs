//! Trials: running them in order, verifying them, and keeping every one.

mod allowance;
mod attempt;
mod conditions;
mod config;
mod error_class;
mod event;
mod lane;
pub mod ledger;
pub mod race;
mod record;
pub mod replay;
mod rig;
mod runner;
pub mod shell;
pub mod symptoms;
mod trace;
mod turn;
pub mod verify;

pub use allowance::{Allowance, Budget, Confirm, Quote};
pub use conditions::Conditions;
pub use config::RunConfig;
pub use error_class::ErrorClass;
pub use event::{Event, Events};
pub use lane::Lane;
pub use ledger::Ledger;
pub use record::{Controller, Cost, Key, Purpose, Status, Trial};
pub use replay::{Replay, Replaying};
pub use rig::{Rig, Work};
pub use runner::{Runner, Spec};
pub use symptoms::{FailureMode, Symptoms};
pub use trace::Trace;
