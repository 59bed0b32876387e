//! What the integration tests share.

pub mod lab;
pub mod server;
pub mod student;
