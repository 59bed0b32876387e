//! What the integration tests share.

pub mod browser;
pub mod grow;
pub mod lab;
pub mod parts;
pub mod server;
pub mod student;
