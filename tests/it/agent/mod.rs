//! The agents, with a scripted student over HTTP and a real sandbox.

mod native;
pub mod pi;
mod pi_export;
mod stock;
mod stock_later;
mod strict;
mod tools;

use std::sync::Arc;

use evolve::agent::{self, Action, Job, Limits, Outcome, Step};
use evolve::harness::{Harness, Phase};
use evolve::model::{self, Api, ModelConfig, ToolFormat};
use evolve::sandbox::{Command, Environment, Sandbox, SandboxConfig, Sandboxes};
use serde_json::Value;

use crate::harness::block;
use crate::support::student::{Say, Student};

const LIMITS: Limits =
    Limits { turns: 40, tokens: 100_000, reply_tokens: 1000, seconds: 120.0, tool_seconds: 30.0 };

/// A trial in which the student gives `replies` in order, and then says that it is done.
#[derive(Clone)]
struct Trial {
    instruction: String,
    harness: Harness,
    replies: Vec<Say>,
    limits: Limits,
    context_window: Option<u32>,
    tool_format: ToolFormat,
    /// A script that prepares the sandbox.
    setup: String,
    environment: Environment,
}

impl Trial {
    fn new(replies: impl IntoIterator<Item = Say>) -> Self {
        Self {
            instruction: "Do the job.".into(),
            harness: Harness::bare(),
            replies: replies.into_iter().collect(),
            limits: LIMITS,
            context_window: None,
            tool_format: ToolFormat::Native,
            setup: String::new(),
            environment: Environment::empty("/srv/job"),
        }
    }

    fn with_block(self, name: &str, phase: Phase, body: &str) -> Self {
        let harness = self.harness.with_block(&format!("extensions/{name}.ts"), &block(phase, body)).unwrap();
        Self { harness, ..self }
    }

    async fn native(&self) -> Run {
        self.run(async |job, record| agent::run(job, record).await).await
    }

    async fn run(&self, agent: impl AsyncFnOnce(Job<'_>, &mut (dyn FnMut(Step) + Send)) -> Outcome) -> Run {
        let replies = std::sync::Mutex::new(self.replies.clone().into_iter());
        let student = Student::start(move |_| replies.lock().unwrap().next().unwrap_or(Say::text("Done.")));
        let config = ModelConfig {
            api: Api::Openai,
            base_url: Some(student.base_url()),
            model: Some("scripted".into()),
            context_window: self.context_window,
            tool_format: self.tool_format,
            ..ModelConfig::default()
        };
        let model = model::connect(&config, Arc::new(|_| {})).await.unwrap();
        let sandboxes = Sandboxes::new(&SandboxConfig::default());
        let sandbox = sandboxes.start(&self.environment).await.unwrap();
        assert!(sandbox.exec(Command::new(&self.setup)).await.unwrap().succeeded());

        let Self { instruction, harness, limits, .. } = self;
        let job = Job { instruction, harness, model: &*model, sandbox: &*sandbox, limits: *limits };
        let mut steps = Vec::new();
        let outcome = agent(job, &mut |step| steps.push(step)).await;
        assert!(matches!(steps[0], Step::Loaded { .. }), "{steps:?}");
        assert_eq!(steps.last(), Some(&Step::End { ending: outcome.ending }));
        Run { outcome, steps, requests: student.requests(), sandbox }
    }
}

struct Run {
    outcome: Outcome,
    steps: Vec<Step>,
    requests: Vec<Value>,
    sandbox: Box<dyn Sandbox>,
}

impl Run {
    fn pick<'a, T>(&'a self, pick: impl Fn(&'a Step) -> Option<T>) -> Vec<T> {
        self.steps.iter().filter_map(pick).collect()
    }

    fn turns(&self) -> usize {
        self.steps.iter().filter(|step| matches!(step, Step::Reply(_))).count()
    }

    fn outputs(&self) -> Vec<&str> {
        self.pick(|step| if let Step::Tool { output, .. } = step { Some(output.as_str()) } else { None })
    }

    fn notices(&self) -> Vec<&str> {
        self.pick(|step| if let Step::Notice { text } = step { Some(text.as_str()) } else { None })
    }

    fn acts(&self) -> Vec<(u32, Action)> {
        self.pick(
            |step| if let Step::Acted { turn, action, .. } = step { Some((*turn, *action)) } else { None },
        )
    }

    fn system(&self) -> &str {
        self.requests[0]["messages"][0]["content"].as_str().unwrap()
    }

    async fn shell(&self, script: &str) -> String {
        self.sandbox.exec(Command::new(script)).await.unwrap().text()
    }
}
