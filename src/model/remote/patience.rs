//! Waiting for a server that is away or busy, within a limit.

use std::time::Duration;

use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::model::{OnProgress, Progress};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Patience<'a> {
    limit: Duration,
    on_progress: &'a OnProgress,
    since: Option<Instant>,
    next_pause: Duration,
    last_reason: String,
}

impl<'a> Patience<'a> {
    pub fn new(limit: Duration, on_progress: &'a OnProgress) -> Self {
        Self { limit, on_progress, since: None, next_pause: FIRST_PAUSE, last_reason: String::new() }
    }

    /// Pauses for longer each time, and for at least as long as the server asked.
    pub async fn pause(&mut self, asked: Option<Duration>) {
        let pause = asked.map_or(self.next_pause, |asked| asked.max(self.next_pause));
        self.next_pause = (self.next_pause * 2).min(LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
    }

    /// Tells the user why, then pauses. Fails once the limit has passed, or would before the server is ready.
    pub async fn wait(&mut self, reason: String, asked: Option<Duration>) -> Result<()> {
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        if waited.saturating_add(asked.unwrap_or_default()) >= self.limit {
            let asked = asked.map(|asked| format!(" (it asks for a wait of {} s)", asked.as_secs()));
            return Err(Error::new(format!(
                "gave up after {} s: {reason}{}",
                waited.as_secs(),
                asked.unwrap_or_default()
            ))
            .hint("run the same command again once the server is ready, or raise patience_seconds"));
        }
        if reason != self.last_reason {
            (self.on_progress)(Progress::Waiting { reason: reason.clone() });
            self.last_reason = reason;
        }
        self.pause(asked).await;
        Ok(())
    }
}
