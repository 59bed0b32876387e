//! Plays a recorded run to another harness, with no student and no sandbox, to find where it would differ.

use std::collections::VecDeque;
use std::sync::Mutex;

use async_trait::async_trait;

use super::session::Session;
use super::tools::{RecordedCall, ToolOutput};
use super::{Action, Job, Limits, Step};
use crate::error::{Error, Result};
use crate::harness::Harness;
use crate::model::{Model, ModelError, Profile, Reply, Request};
use crate::sandbox::{Command, Environment, Output, Sandbox, SandboxError, Variables};

/// Where another harness first does something else, given a run's events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Parting {
    Never,
    After {
        replies: usize,
    },
    /// The events that blocks saw cannot be made again from the record.
    Unknown,
}

pub struct DryRun<'a> {
    /// One run of an agent, from `Loaded` to `End`.
    pub steps: &'a [Step],
    pub student: &'a Profile,
    pub limits: Limits,
}

impl DryRun<'_> {
    /// `recorder` is the harness that the steps were recorded under.
    pub async fn parting(&self, recorder: &Harness, other: &Harness) -> Parting {
        let changed = |path: &String| recorder.files().get(path) != other.files().get(path);
        let mut paths = recorder.files().keys().chain(other.files().keys());
        if paths.any(|path| changed(path) && !path.starts_with("extensions/")) {
            return Parting::After { replies: 0 };
        }
        let (own, others) = (self.play(recorder).await, self.play(other).await);
        let differs = |(own, other): (&Step, &Step)| {
            own != other || matches!(own, Step::Acted { block, .. } if changed(block))
        };
        let parts_at = own.iter().zip(&others).position(differs);
        let shared = &own[..parts_at.unwrap_or(own.len())];
        let (played, recorded) = (seen_by_student(shared), seen_by_student(self.steps));
        // A trace keeps a result as the student saw it, so one that a block changed is lost.
        let reshaped = |step: &Step| matches!(step, Step::Acted { action: Action::ShapeResult, .. });
        match parts_at {
            Some(_) if recorded.starts_with(&played) => {
                Parting::After { replies: shared.iter().filter_map(Step::reply).count() }
            }
            None if played.starts_with(&recorded) && !self.steps.iter().any(reshaped) => Parting::Never,
            _ => Parting::Unknown,
        }
    }

    /// The steps after `Loaded`, without their times.
    async fn play(&self, harness: &Harness) -> Vec<Step> {
        let (mut instruction, mut workdir) = ("", "");
        let (mut replies, mut calls) = (VecDeque::new(), VecDeque::new());
        for step in self.steps {
            match step {
                Step::Start { instruction: text, workdir: folder, .. } => {
                    (instruction, workdir) = (text, folder)
                }
                Step::Reply(reply) => replies.push_back(reply.clone()),
                Step::Tool { call_id, name, output, is_error, exit_code, blocked_by: None, .. } => {
                    let (text, is_error, exit_code) = (output.clone(), *is_error, *exit_code);
                    let output = ToolOutput { text, is_error, exit_code, terminate: false };
                    calls.push_back(RecordedCall { id: call_id.clone(), name: name.clone(), output });
                }
                _ => {}
            }
        }
        let model = RecordedStudent { profile: self.student, replies: Mutex::new(replies) };
        let job =
            Job { instruction, harness, model: &model, sandbox: &Nowhere(workdir), limits: self.limits };
        let mut steps = Vec::new();
        let mut record = |mut step| {
            if let Step::Tool { ms, .. } = &mut step {
                *ms = 0;
            }
            steps.push(step);
        };
        let mut session = Session::new(job, &mut record);
        session.tools.recorded = Some(calls);
        session.run_to_end().await;
        steps.split_off(1)
    }
}

#[derive(PartialEq)]
enum Seen<'a> {
    Reply,
    Result(&'a str, bool),
    Notice(&'a str),
}

fn seen_by_student(steps: &[Step]) -> Vec<Seen<'_>> {
    let seen = steps.iter().filter_map(|step| match step {
        Step::Reply(_) => Some(Seen::Reply),
        Step::Tool { output, is_error, .. } => Some(Seen::Result(output, *is_error)),
        Step::Notice { text } => Some(Seen::Notice(text)),
        _ => None,
    });
    seen.collect()
}

struct RecordedStudent<'a> {
    profile: &'a Profile,
    replies: Mutex<VecDeque<Reply>>,
}

#[async_trait]
impl Model for RecordedStudent<'_> {
    fn profile(&self) -> &Profile {
        self.profile
    }

    async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
        self.replies.lock().expect("no holder panics").pop_front().ok_or(ModelError::OutOfTime)
    }
}

/// Every command succeeds and does nothing.
struct Nowhere<'a>(&'a str);

#[async_trait]
impl Sandbox for Nowhere<'_> {
    fn workdir(&self) -> &str {
        self.0
    }

    async fn exec(&self, _: Command) -> Result<Output, SandboxError> {
        Ok(Output { exit_code: Some(0), ..Output::default() })
    }

    fn resolve(&self, _: &Variables) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    fn image_tests(&self) -> Option<&[u8]> {
        None
    }

    async fn start_another(&self, _: &Environment) -> Result<Box<dyn Sandbox>, SandboxError> {
        Err(Error::new("a dry run has no sandbox").into())
    }

    async fn stop(&self) {}
}
