//! Running trials.

pub mod verify;
