//! What one trial may spend.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Model replies.
    pub turns: u32,
    /// Output tokens over the whole trial.
    pub tokens: u64,
    /// Output tokens in one reply.
    pub reply_tokens: u32,
    /// Prefill, decode and tool time. Queuing for the server is free.
    pub seconds: f64,
    /// The longest that one tool call may run unless the model asks for another timeout.
    pub tool_seconds: f64,
}
