//! The integration tests, linked as one binary.

pub mod support;

mod agent;
mod harness;
mod model;
mod sandbox;
