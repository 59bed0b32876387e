//! Turns what the bridge reports into the steps that the native agent would record.

use std::collections::{HashMap, HashSet, VecDeque};

use super::channel::Event;
use crate::agent::prompt::HARNESS_DIR;
use crate::agent::step::UNFINISHED_CALL;
use crate::agent::{Ending, Job, Step};
use crate::error::{Error, Result};
use crate::harness::Action;
use crate::harness::host::{Report, wire};
use crate::model::{Message, Reply, Request, ToolCall};

const BEFORE_START: [&str; 4] = ["load", "session_start", "input", "before_agent_start"];

pub struct Trace<'a, 'r> {
    job: Job<'a>,
    record: &'r mut (dyn FnMut(Step) + Send),
    /// Steps wait here until the first request, as only then is it known what loaded.
    held: Option<Vec<Step>>,
    loaded: Vec<String>,
    /// The instruction as Pi took it, and whether it has joined the history.
    instruction: (String, bool),
    /// The calls of the last reply that have no result yet.
    unanswered: VecDeque<ToolCall>,
    has_made_calls: bool,
    blocked_by: HashMap<String, String>,
    /// The wire format has no field for this, and the student's prompt may show it.
    failed_calls: HashSet<String>,
}

impl<'a, 'r> Trace<'a, 'r> {
    pub fn new(job: Job<'a>, record: &'r mut (dyn FnMut(Step) + Send)) -> Self {
        Self {
            job,
            record,
            held: Some(Vec::new()),
            loaded: Vec::new(),
            instruction: (String::new(), false),
            unanswered: VecDeque::new(),
            has_made_calls: false,
            blocked_by: HashMap::new(),
            failed_calls: HashSet::new(),
        }
    }

    pub fn has_made_calls(&self) -> bool {
        self.has_made_calls
    }

    /// Fails if Pi left out a part of the harness, so that no student time goes to a trial that proves nothing.
    pub fn note(&mut self, event: Event, turn: u32) -> Result<()> {
        match event {
            Event::Block(Report::Loaded { block }) => self.loaded.push(block),
            Event::Block(Report::Acted { block, event, action, call }) => {
                if let (Action::BlockCall, Some(call)) = (action, call) {
                    self.blocked_by.insert(call, block.clone());
                }
                self.push(Step::Acted { block, event, action, turn });
            }
            Event::Prompt { system, instruction, skills } => {
                self.instruction.0 = instruction;
                return self.prove(&system, &skills);
            }
            Event::Said { message } if message["role"] == "user" && !self.instruction.1 => {
                self.instruction.1 = true
            }
            Event::Said { message } => self.push(Step::Notice { text: wire::text(&message["content"]) }),
            Event::Result { message, arguments, exit_code, ms } => {
                let Some(call) = self.unanswered.pop_front() else { return Ok(()) };
                let is_error = message["isError"] == true;
                if is_error {
                    self.failed_calls.insert(call.id.clone());
                } else {
                    self.failed_calls.remove(&call.id);
                }
                let blocked_by = self.blocked_by.remove(&call.id);
                self.push(Step::Tool {
                    call_id: call.id,
                    name: call.name,
                    arguments: arguments.unwrap_or(call.arguments),
                    output: call.fault.unwrap_or_else(|| wire::text(&message["content"])),
                    is_error,
                    exit_code,
                    blocked_by,
                    ms,
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn prove(&mut self, system: &str, skills: &[String]) -> Result<()> {
        let harness = self.job.harness;
        let shown = harness.prompts().filter(|(_, text)| system.contains(text.trim()));
        self.loaded.splice(..0, shown.map(|(path, _)| path.to_owned()));
        let missing = harness.blocks().into_iter().find(|block| !self.loaded.contains(block));
        let has_skills =
            harness.skills().is_empty() || skills.iter().any(|path| path.starts_with(HARNESS_DIR));
        match missing.or((!has_skills).then(|| "skills/".into())) {
            Some(path) => Err(Error::new(format!("Pi did not load the harness's {path}"))),
            None => Ok(()),
        }
    }

    pub fn request(&mut self, request: &mut Request) {
        for message in &mut request.messages {
            if let Message::ToolResult { call_id, is_error, .. } = message {
                *is_error |= self.failed_calls.contains(call_id);
            }
        }
        if self.held.is_some() {
            self.release(Some(Step::Start {
                system: request.system.clone(),
                instruction: self.instruction.0.clone(),
                tools: request.tools.clone(),
                workdir: self.job.sandbox.workdir().into(),
            }));
        }
    }

    pub fn reply(&mut self, reply: Reply) {
        self.unanswered = reply.message.calls.clone().into();
        self.has_made_calls |= !self.unanswered.is_empty();
        self.push(Step::Reply(reply));
    }

    pub fn end(&mut self, ending: Ending) {
        self.release(None);
        if let Some(ToolCall { id: call_id, name, arguments, .. }) = self.unanswered.pop_front() {
            let (output, blocked_by) = (UNFINISHED_CALL.into(), self.blocked_by.remove(&call_id));
            self.push(Step::Tool {
                call_id,
                name,
                arguments,
                output,
                is_error: true,
                exit_code: None,
                blocked_by,
                ms: 0,
            });
        }
        self.push(Step::End { ending });
    }

    fn push(&mut self, step: Step) {
        match &mut self.held {
            Some(held) => held.push(step),
            None => (self.record)(step),
        }
    }

    fn release(&mut self, start: Option<Step>) {
        let Some(held) = self.held.take() else { return };
        let shapes_prompt =
            |step: &Step| matches!(step, Step::Acted { event, .. } if BEFORE_START.contains(&event.as_str()));
        let (early, late): (Vec<_>, Vec<_>) = held.into_iter().partition(shapes_prompt);
        let loaded = Step::loaded(self.job.harness, std::mem::take(&mut self.loaded));
        [loaded].into_iter().chain(early).chain(start).chain(late).for_each(&mut *self.record);
    }
}
