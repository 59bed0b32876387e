//! What the native and strict agents both do: load the harness, settle the prompt, ask the student, and end.

use serde_json::{Value, json};

use super::job::{Flow, stop};
use super::session::Session;
use super::{Ending, Job, Outcome, Step, prompt};
use crate::harness::host::{Report, wire};
use crate::model::{Reply, Request};

/// The messages that begin the first turn.
pub struct Opening {
    pub instruction: String,
    pub added: Vec<Value>,
}

impl Session<'_, '_> {
    pub async fn load(&mut self) -> Flow {
        let Job { harness, sandbox, .. } = self.job;
        let result = self.host.load(harness, self.job.budget()).await;
        let extensions = self.host.reports.iter().filter_map(Report::loaded_block);
        let blocks = harness.prompts().map(|(path, _)| path).chain(extensions).map(String::from);
        (self.record)(Step::loaded(harness, blocks.collect()));
        self.absorb(result)?;
        prompt::upload_skills(harness, sandbox).await.map_err(stop)
    }

    /// Lets the blocks settle the prompt.
    pub async fn open(&mut self, system: String) -> Flow<Opening> {
        let workdir = self.job.sandbox.workdir();
        self.emit("session_start", json!({"reason": "startup"})).await?;
        let input =
            self.emit("input", json!({"text": self.job.instruction, "source": "interactive"})).await?;
        let instruction = wire::text(&input["text"]);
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

    pub async fn ask(&mut self) -> Flow<Reply> {
        self.meter.bound(&mut self.request);
        let mut edited = None;
        if self.host.listens("context") {
            let event = self.emit("context", json!({"messages": self.transcript})).await?;
            let messages = event["messages"].as_array().filter(|&messages| *messages != self.transcript);
            let messages = messages.map(|messages| messages.iter().map(wire::message).collect());
            edited = messages.map(|messages| Request { messages, ..self.request.clone() });
        }
        if self.request.terse {
            // The call comes back as text.
            edited.get_or_insert_with(|| self.request.clone()).tools.clear();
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

    pub async fn shut_down(&mut self) -> Flow {
        self.emit("agent_settled", json!({"aborted": false})).await?;
        self.emit("session_shutdown", json!({"reason": "quit"})).await.map(drop)
    }

    pub fn end(self, result: Flow<Ending>) -> Outcome {
        let outcome = result.map_or_else(|outcome| *outcome, Outcome::from);
        (self.record)(Step::End { ending: outcome.ending });
        outcome
    }
}
