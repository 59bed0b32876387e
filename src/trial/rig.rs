//! The student and the sandboxes, as configured, and the conditions that they amount to.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use async_trait::async_trait;
use tokio::sync::OnceCell;

use super::{Conditions, Controller, Event, Events, RunConfig};
use crate::agent::pi::{self, Kit};
use crate::agent::{self, Job, Limits, Step, strict};
use crate::digest;
use crate::error::{Context, Error, Result};
use crate::format::label;
use crate::harness::{self, Harness};
use crate::model::{self, Model, ModelConfig, ModelError, Profile, Reply, Request};
use crate::sandbox::{Sandbox, SandboxConfig, Sandboxes};
use crate::task::Task;

pub struct Rig {
    pub run: RunConfig,
    pub sandboxes: Sandboxes,
    pub events: Events,
    student_config: ModelConfig,
    student: OnceCell<Arc<dyn Model>>,
    known_conditions: Mutex<HashMap<(String, Controller), Conditions>>,
}

impl Rig {
    pub fn new(run: &RunConfig, student: &ModelConfig, sandbox: &SandboxConfig, events: Events) -> Self {
        Self {
            run: run.clone(),
            sandboxes: Sandboxes::new(sandbox),
            events,
            student_config: student.clone(),
            student: OnceCell::new(),
            known_conditions: Mutex::default(),
        }
    }

    /// Connects on first use, so that work without a student needs none.
    pub async fn student(&self) -> Result<&Arc<dyn Model>> {
        let events = self.events.clone();
        let on_progress = Arc::new(move |progress| events(Event::Model(&progress)));
        self.student
            .get_or_try_init(|| model::connect(&self.student_config, on_progress))
            .await
            .context("the student")
    }

    pub fn limits(&self, task_timeout: Option<f64>) -> Limits {
        self.run.limits(self.student_config.api, task_timeout)
    }

    /// Also readies the task's sandbox, so a task that cannot run is refused here.
    pub async fn conditions(&self, task: &Task, agent: Controller) -> Result<Conditions> {
        let known = || self.known_conditions.lock().expect("no holder panics");
        let key = (task.digest()?, agent);
        if let Some(conditions) = known().get(&key) {
            return Ok(conditions.clone());
        }
        let facts = self.sandboxes.prepare(&task.environment).await.context(&task.id)?;
        let mut conditions = self.agent_conditions(agent).await?;
        for (name, value) in facts {
            conditions.set(format!("sandbox.{name}"), value);
        }
        known().insert(key, conditions.clone());
        Ok(conditions)
    }

    /// The conditions that every task shares.
    pub async fn agent_conditions(&self, agent: Controller) -> Result<Conditions> {
        let mut conditions = Conditions::default();
        conditions.set("run.agent", format!("{} {}", label(&agent), agent::VERSION));
        conditions.set("run.pass_mark", self.run.pass_mark);
        if !agent.uses_student() {
            return Ok(conditions);
        }
        if agent == Controller::Pi {
            conditions.set("run.pi", Kit::find()?.version);
        }
        let limits = self.limits(None);
        conditions.set("run.concurrency", self.run.concurrency);
        conditions.set("run.turns", limits.turns);
        conditions.set("run.tokens", limits.tokens);
        conditions.set("run.reply_tokens", limits.reply_tokens);
        conditions.set("run.tool_seconds", limits.tool_seconds);
        conditions.set(
            "run.seconds",
            self.run
                .seconds
                .map_or(format!("the task's, or {}", limits.seconds), |seconds| seconds.to_string()),
        );
        let profile = self.student().await?.profile();
        if agent == Controller::Strict {
            conditions.set("run.strict", digest::short(&digest::of(harness::strict::DEFAULTS)));
            self.split_above(profile).inspect(|most| conditions.set("run.split_above", most));
        }
        for (name, value) in &profile.settings {
            conditions.set(format!("student.{name}"), value);
        }
        conditions.set("student.model", &profile.name);
        if let Some(window) = profile.context_window {
            conditions.set("student.context_window", window);
        }
        Ok(conditions)
    }

    fn split_above(&self, student: &Profile) -> Option<u32> {
        self.run.split_above.or(self.run.calibrated.get(&student.name).copied())
    }

    pub(super) async fn model(&self, agent: Controller) -> Result<&dyn Model> {
        static SILENT: LazyLock<Silent> = LazyLock::new(Silent::default);
        Ok(if agent.uses_student() { self.student().await?.as_ref() } else { &*SILENT })
    }

    /// Runs an agent on one job. A harness that cannot prove that it loaded is a fault of the rig.
    pub(super) async fn act(
        &self,
        agent: Controller,
        model: &dyn Model,
        work: Work<'_>,
        steps: &mut Vec<Step>,
    ) -> Result<agent::Outcome> {
        let Work { name, instruction, harness, sandbox, limits, oracle, journal } = work;
        let mut record = |step| {
            (self.events)(Event::Step { task: name, step: &step });
            steps.push(step);
        };
        let job = Job { instruction, harness, model, sandbox, limits };
        let mut outcome = match agent {
            Controller::Pi => pi::run(&Kit::find()?, job, &mut record).await,
            Controller::Strict => {
                let options =
                    strict::Options { oracle, journal, split_above: self.split_above(model.profile()) };
                strict::run(job, options, &mut record).await
            }
            _ => agent::run(job, &mut record).await,
        };
        let proof = Step::Loaded { harness: harness.digest().to_owned(), blocks: harness.blocks() };
        if outcome.block_fault.is_none() && outcome.rig_fault.is_none() && steps.first() != Some(&proof) {
            let error = Error::new("the harness did not load in full").hint("run `evolve doctor`");
            outcome.rig_fault = Some(agent::RigFault { error, fatal: false });
        }
        Ok(outcome)
    }
}

/// A job for an agent.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub name: &'a str,
    pub instruction: &'a str,
    pub harness: &'a Harness,
    pub sandbox: &'a dyn Sandbox,
    pub limits: Limits,
    /// A command that succeeds once the job is done. Never a task's hidden verifier.
    pub oracle: Option<&'a str>,
    /// Where strict mode logs its work, to resume from.
    pub journal: Option<&'a Path>,
}

/// A student that does nothing, so that whatever happens is the harness's doing.
#[derive(Default)]
struct Silent(Profile);

#[async_trait]
impl Model for Silent {
    fn profile(&self) -> &Profile {
        &self.0
    }

    async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
        Ok(Reply::default())
    }
}
