//! The integration tests, linked as one binary.

pub mod support;

mod model;
mod sandbox;
