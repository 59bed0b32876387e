//! The native agent's loop. It fires Pi's events in Pi's order, so a block behaves the same in both.

use serde_json::{Value, json};

use super::job::{Flow, stop};
use super::lifecycle::Opening;
use super::session::Session;
use super::{Ending, Job, Outcome, Step, prompt};
use crate::harness::host::wire;
use crate::model::Message;

/// Runs one trial's agent. The first step recorded is `Loaded` and the last is `End`, whatever happens.
pub async fn run(job: Job<'_>, record: &mut (dyn FnMut(Step) + Send)) -> Outcome {
    Session::new(job, record).run_to_end().await
}

impl Session<'_, '_> {
    pub(super) async fn run_to_end(mut self) -> Outcome {
        let result = self.run().await;
        self.end(result)
    }

    async fn run(&mut self) -> Flow<Ending> {
        self.load().await?;
        let mut opening =
            Some(self.open(prompt::system(self.job.harness, self.job.sandbox.workdir())).await?);
        let (mut pending, mut first) = (None, 0);
        loop {
            self.work(opening.take(), pending).await?;
            if self.host.listens("agent_end") {
                self.emit("agent_end", json!({"messages": self.transcript[first..]})).await?;
            }
            if !self.has_queued()
                && !self.boundary("agent_before_settle", json!({})).await?
                && !self.has_queued()
            {
                break;
            }
            first = self.transcript.len();
            pending = self.steering.pop_front();
            if pending.is_none() && self.model_spoke_last() {
                pending = self.follow_ups.pop_front();
            }
        }
        self.shut_down().await?;
        Ok(self.meter.natural_ending())
    }

    /// Takes turns until the model stops calling tools and no block has anything more to say.
    async fn work(&mut self, mut opening: Option<Opening>, mut pending: Option<Value>) -> Flow {
        self.emit("agent_start", json!({})).await?;
        for index in 0_u32.. {
            self.meter.check().map_err(stop)?;
            self.emit("turn_start", json!({"turnIndex": index})).await?;
            if let Some(Opening { instruction, added }) = opening.take() {
                self.push(Message::User { text: instruction.clone() }, wire::user(&instruction)).await?;
                for message in added {
                    self.notify(message).await?;
                }
            }
            if index == 0 && pending.is_none() {
                pending = self.steering.pop_front();
            }
            if let Some(message) = pending.take() {
                self.notify(message).await?;
            }

            let reply = self.ask().await?;
            let message = wire::assistant(&reply);
            self.push(Message::Assistant(reply.message.clone()), message.clone()).await?;
            let batch = self.run_calls(&reply.message.calls).await?;
            let fields = json!({"turnIndex": index, "message": message, "toolResults": batch.results});
            let insisted = self.boundary("turn_end", fields).await?;

            pending = self.steering.pop_front();
            if pending.is_none() && batch.finished {
                pending = self.follow_ups.pop_front();
                if pending.is_none() && !insisted {
                    break;
                }
            }
        }
        Ok(())
    }
}
