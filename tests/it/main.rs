//! The integration tests, linked as one binary.

pub mod support;

mod agent;
mod cli;
mod harness;
mod model;
mod sandbox;
mod sandbox_docker;
mod sandbox_local;
mod task;
mod task_commands;
mod task_folder;
mod task_import;
mod verify;
