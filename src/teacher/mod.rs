//! The teacher gets the failure and never the problem, and returns one whole file.

mod brief;
mod config;
mod evidence;
mod excerpt;
mod labels;
mod library;
mod lifted;
mod proposal;
mod sanitize;
mod source;
mod triage;

pub use brief::{Brief, Earlier, Mark, Prompts};
pub use config::{TeacherApi, TeacherConfig};
pub use evidence::Evidence;
pub use labels::{Category, Finding, Label, Labels, count_modes};
pub use library::{Library, targets};
pub use lifted::TaskText;
pub use proposal::Proposal;
pub use source::Writer;
pub use triage::TriagePrompt;
