//! What one trial may spend.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Ending;
use crate::model::{Finish, Reply, Request};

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

impl Limits {
    /// What each of several racers gets, so that together they get no more than one agent.
    pub fn shared_by(self, racers: u32) -> Self {
        Self { turns: (self.turns / racers).max(1), tokens: (self.tokens / u64::from(racers)).max(1), ..self }
    }
}

/// Far enough to never be reached, and near enough to add to a clock.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

pub(super) fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).map_or(FOREVER, |duration| duration.min(FOREVER))
}

/// What a trial has spent of its limits.
pub(super) struct Meter {
    limits: Limits,
    pub turns: u32,
    tokens: u64,
    time: Duration,
    /// The last reply was cut off before it made any call.
    cut_off: bool,
}

impl Meter {
    pub fn new(limits: Limits) -> Self {
        Self { limits, turns: 0, tokens: 0, time: Duration::ZERO, cut_off: false }
    }

    pub fn charge(&mut self, time: Duration) {
        self.time += time;
    }

    pub fn charge_reply(&mut self, reply: &Reply) {
        self.turns += 1;
        self.tokens += reply.usage.output_tokens;
        self.cut_off = reply.finish == Finish::Length && reply.message.calls.is_empty();
        self.charge(reply.timing.working());
    }

    pub fn time_left(&self) -> Duration {
        duration(self.limits.seconds).saturating_sub(self.time)
    }

    /// How long a tool may run, given the timeout that the model asked for.
    pub fn tool_time(&self, asked: Option<f64>) -> Duration {
        duration(asked.filter(|&seconds| seconds > 0.0).unwrap_or(self.limits.tool_seconds))
            .min(self.time_left())
    }

    pub fn check_time(&self) -> Result<(), Ending> {
        if self.time_left().is_zero() { Err(Ending::TimeLimit) } else { Ok(()) }
    }

    /// Fails with the limit that forbids another reply.
    pub fn check(&self) -> Result<(), Ending> {
        self.check_time()?;
        if self.tokens >= self.limits.tokens {
            return Err(Ending::TokenLimit);
        }
        if self.turns >= self.limits.turns { Err(Ending::TurnLimit) } else { Ok(()) }
    }

    /// Keeps a request within what is left.
    pub fn bound(&self, request: &mut Request) {
        let tokens_left = self.limits.tokens.saturating_sub(self.tokens);
        request.max_tokens = self.limits.reply_tokens.min(tokens_left.try_into().unwrap_or(u32::MAX));
        request.time_left = Some(self.time_left());
    }

    /// The ending of a run that stopped with no limit in its way. A reply that was cut off did not choose to stop.
    pub fn natural_ending(&self) -> Ending {
        if self.cut_off { Ending::TokenLimit } else { Ending::Finished }
    }
}
