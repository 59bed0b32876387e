//! The loop: baseline, splits, evidence, proposal, gate, commit, and what is done with the result.
//!
//! Nothing here journals its progress. Trials and teacher replies are looked up before they are paid for, and
//! every decision follows from them, so a killed command that is run again retraces its steps for free.

mod assist;
mod briefing;
mod calibration;
mod check;
mod costs;
mod doctor;
mod dry_run;
mod export;
mod history;
mod holdout;
mod measure;
mod noise;
mod paired;
mod phase;
mod plan;
mod preflight;
mod propose;
mod record;
mod screen;
mod session;
mod solve;
mod triage;
mod workspace;

pub use assist::assisted_triage;
pub use briefing::current_brief;
pub use calibration::calibrate;
pub use check::{Check, check_tasks};
pub use costs::{Appetites, Effort};
pub use doctor::{Finding, examine};
pub use export::{export, exported_config};
pub use history::{Entry, History, Named};
pub use holdout::{Selection, make_splits, open_test, seal};
pub use noise::keep_noise_floor;
pub use paired::{Arm, Paired, REPORTED_K, Trials};
pub use phase::{PhaseRun, Request};
pub use plan::{Outlook, Plan, plan};
pub use preflight::{PREFLIGHT_COMMAND, require_sound, serve_preflight};
pub use record::{Record, TaskEvidence, Verdict};
pub use session::Session;
pub use solve::{Order, Solution, solve};
pub use triage::{Triaged, triage};
pub use workspace::Workspace;
