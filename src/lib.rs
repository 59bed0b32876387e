//! Makes a frozen small model a better agent by evolving its harness.
//!
//! Modules are listed from the top of the design down, and each imports only from those after it.

pub mod cli;

pub mod report;

pub mod cycle;

pub mod project;

pub mod teacher;

pub mod gate;

pub mod trial;

pub mod agent;

pub mod harness;

pub mod archive;

pub mod split;

pub mod task;

pub mod stats;

pub mod model;

pub mod sandbox;

pub mod digest;
pub mod error;
pub mod files;
pub mod format;
#[cfg(test)]
mod fuzz;
mod tls;
