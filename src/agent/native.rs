//! The native agent's loop. It fires Pi's events in Pi's order, so a block behaves the same in both.

use serde_json::{Value, json};

use super::job::{Flow, stop};
use super::session::Session;
use super::{Ending, Job, Outcome, Step, prompt};
use crate::harness::host::{Report, wire};
use crate::model::{Message, Reply, Request};

/// Runs one trial's agent. The first step recorded is `Loaded` and the last is `End`, whatever happens.
pub async fn run(job: Job<'_>, record: &mut (dyn FnMut(Step) + Send)) -> Outcome {
    Session::new(job, record).run_to_end().await
}

/// The messages that begin the first turn.
struct Opening {
    instruction: String,
    added: Vec<Value>,
}

impl Session<'_, '_> {
    pub(super) async fn run_to_end(mut self) -> Outcome {
        let outcome = self.run().await.map_or_else(|outcome| *outcome, Outcome::from);
        (self.record)(Step::End { ending: outcome.ending });
        outcome
    }

    async fn run(&mut self) -> Flow<Ending> {
        self.load().await?;
        let mut opening = Some(self.open().await?);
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
        self.emit("agent_settled", json!({"aborted": false})).await?;
        self.emit("session_shutdown", json!({"reason": "quit"})).await?;
        Ok(self.meter.natural_ending())
    }

    async fn load(&mut self) -> Flow {
        let Job { harness, sandbox, .. } = self.job;
        let result = self.host.load(harness, self.job.budget()).await;
        let extensions = self.host.reports.iter().filter_map(Report::loaded_block);
        let blocks = harness.prompts().map(|(path, _)| path).chain(extensions).map(String::from);
        (self.record)(Step::loaded(harness, blocks.collect()));
        self.absorb(result)?;
        prompt::upload_skills(harness, sandbox).await.map_err(stop)
    }

    /// Lets the blocks settle the prompt.
    async fn open(&mut self) -> Flow<Opening> {
        let workdir = self.job.sandbox.workdir();
        self.emit("session_start", json!({"reason": "startup"})).await?;
        let input =
            self.emit("input", json!({"text": self.job.instruction, "source": "interactive"})).await?;
        let instruction = wire::text(&input["text"]);
        let system = prompt::system(self.job.harness, workdir);
        let start =
            self.emit("before_agent_start", json!({"prompt": instruction, "systemPrompt": system})).await?;
        self.request.system = wire::text(&start["systemPrompt"]);
        (self.record)(Step::Start {
            system: self.request.system.clone(),
            instruction: instruction.clone(),
            tools: self.request.tools.clone(),
            workdir: workdir.into(),
        });
        self.flush_quiet();
        let added = start["added"].as_array().into_iter().flatten().map(wire::custom).collect();
        Ok(Opening { instruction, added })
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

    async fn ask(&mut self) -> Flow<Reply> {
        self.meter.bound(&mut self.request);
        let mut edited = None;
        if self.host.listens("context") {
            let event = self.emit("context", json!({"messages": self.transcript})).await?;
            let messages = event["messages"].as_array().filter(|&messages| *messages != self.transcript);
            let messages = messages.map(|messages| messages.iter().map(wire::message).collect());
            edited = messages.map(|messages| Request { messages, ..self.request.clone() });
        }
        let reply = self.job.model.complete(edited.as_ref().unwrap_or(&self.request)).await.map_err(stop)?;
        self.meter.charge_reply(&reply);
        if let Some(window) = self.job.model.profile().context_window {
            let tokens = reply.usage.prompt_tokens + reply.usage.output_tokens;
            let percent = 100.0 * tokens as f64 / f64::from(window);
            self.host.context_usage = json!({"tokens": tokens, "contextWindow": window, "percent": percent});
        }
        (self.record)(Step::Reply(reply.clone()));
        Ok(reply)
    }
}
