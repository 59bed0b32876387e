//! The state of one run of the native agent: its history, its queues, and its blocks.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use serde_json::{Value, json};

use super::job::{Flow, stop};
use super::limits::Meter;
use super::tools::Tools;
use super::{Ending, Job, Step};
use crate::harness::Action;
use crate::harness::host::{Delivery, Halt, Host, Report, wire};
use crate::model::{Message, Request};

pub struct Session<'a, 'r> {
    pub job: Job<'a>,
    pub record: &'r mut (dyn FnMut(Step) + Send),
    pub meter: Meter,
    pub host: Host<'a>,
    pub tools: Tools<'a>,
    /// The system message, the tools and the history, as the model is sent them.
    pub request: Request,
    /// The history as blocks see it.
    pub transcript: Vec<Value>,
    pub steering: VecDeque<Value>,
    pub follow_ups: VecDeque<Value>,
    pub quiet: Vec<Value>,
    /// For each tool that a block registered, whether it must run alone.
    pub block_tools: HashMap<String, bool>,
    /// The block that stopped the call in hand.
    pub blocked_by: Option<String>,
}

impl<'a, 'r> Session<'a, 'r> {
    pub fn new(job: Job<'a>, record: &'r mut (dyn FnMut(Step) + Send)) -> Self {
        Self {
            job,
            record,
            meter: Meter::new(job.limits),
            host: Host::new(Some(job.sandbox)),
            tools: Tools::new(job.sandbox, job.model.profile().context_window),
            request: Request { tools: Tools::specs(), ..Request::default() },
            transcript: Vec::new(),
            steering: VecDeque::new(),
            follow_ups: VecDeque::new(),
            quiet: Vec::new(),
            block_tools: HashMap::new(),
            blocked_by: None,
        }
    }

    /// Fires an event, and returns it with the handlers' results folded in.
    pub async fn emit(&mut self, name: &str, event: Value) -> Flow<Value> {
        let started = Instant::now();
        self.host.exec_time = self.meter.tool_time(None);
        let result = self.host.emit(name, event).await;
        self.meter.charge(started.elapsed());
        self.absorb(result)
    }

    /// Takes in what the blocks did during a call to the host, even if that call then failed.
    pub fn absorb<T>(&mut self, result: Result<T, Halt>) -> Flow<T> {
        let mut aborted = false;
        for report in std::mem::take(&mut self.host.reports) {
            match report {
                Report::Tool { spec, sequential } => {
                    self.block_tools.insert(spec.name.clone(), sequential);
                    self.request.tools.retain(|tool| tool.name != spec.name);
                    self.request.tools.push(spec);
                }
                Report::Acted { block, event, action, .. } => {
                    if action == Action::BlockCall {
                        self.blocked_by = Some(block.clone());
                    }
                    (self.record)(Step::Acted { block, event, action, turn: self.meter.turns });
                }
                Report::Message { message, delivery: Delivery::Steer } => self.steering.push_back(message),
                Report::Message { message, delivery: Delivery::FollowUp } => {
                    self.follow_ups.push_back(message)
                }
                Report::Message { message, delivery: Delivery::Quiet } => self.quiet.push(message),
                Report::Abort => aborted = true,
                Report::Loaded { .. } | Report::Subscribed { .. } | Report::Fault(_) => {}
            }
        }
        let value = result.map_err(stop)?;
        if aborted { Err(stop(Ending::Aborted)) } else { Ok(value) }
    }

    /// Adds to the history, in the model's shape and in Pi's.
    pub async fn push(&mut self, message: Message, shown: Value) -> Flow {
        self.request.messages.push(message);
        self.transcript.push(shown.clone());
        self.emit("message_end", json!({"message": shown})).await.map(drop)
    }

    /// Adds a block's message to the history.
    pub async fn notify(&mut self, message: Value) -> Flow {
        self.notify_quietly(message.clone());
        self.emit("message_end", json!({"message": message})).await.map(drop)
    }

    /// Pi fires no event for a message that did not come through a queue.
    fn notify_quietly(&mut self, message: Value) {
        let text = wire::text(&message["content"]);
        (self.record)(Step::Notice { text: text.clone() });
        self.request.messages.push(Message::User { text });
        self.transcript.push(message);
    }

    pub fn flush_quiet(&mut self) {
        for message in std::mem::take(&mut self.quiet) {
            self.notify_quietly(message);
        }
    }

    /// Fires an event at which blocks may add messages. True means that they asked for another turn and that
    /// the model has something to answer.
    pub async fn boundary(&mut self, name: &str, fields: Value) -> Flow<bool> {
        let event = self.emit(name, wire::boundary(fields)).await?;
        for entry in event["entries"].as_array().into_iter().flatten() {
            self.notify_quietly(wire::custom(entry));
        }
        self.flush_quiet();
        Ok(event["continue"] == true && !self.model_spoke_last())
    }

    pub fn model_spoke_last(&self) -> bool {
        matches!(self.request.messages.last(), Some(Message::Assistant(_)))
    }

    pub fn has_queued(&self) -> bool {
        !self.steering.is_empty() || !self.follow_ups.is_empty()
    }
}
