//! Tries each part of a project for real, short of building an image or running a trial.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{History, require_sound};
use crate::error::{Context, Error, Result};
use crate::format::label;
use crate::harness::Phase;
use crate::model::{Message, ModelError, Request};
use crate::project::{Lock, Project};
use crate::teacher::{Library, Prompts, Writer};
use crate::trial::{Events, Rig};

pub struct Finding {
    pub part: &'static str,
    pub state: Result<String>,
}

pub async fn examine(project: &Project, events: Events) -> Vec<Finding> {
    let rig = project.config.rig(events.clone());
    let states = [
        ("tasks", tasks(project)),
        ("sandbox", sandbox(project, &rig).await),
        ("student", student(project, &rig).await),
        ("teacher", teacher(project, events).await),
        ("harness", harness(project).await),
        ("archive", archive(project)),
    ];
    states.into_iter().map(|(part, state)| Finding { part, state }).collect()
}

fn tasks(project: &Project) -> Result<String> {
    let set = project.tasks()?;
    match set.broken.first() {
        Some(_) => Err(Error::new(format!("{} tasks cannot be read", set.broken.len()))
            .hint("`evolve tasks list` names each fault")),
        None if set.tasks.is_empty() => {
            Err(Error::new("there are none").hint("set `tasks` in evolve.toml to a folder of Harbor tasks"))
        }
        None => Ok(format!("{} tasks", set.tasks.len())),
    }
}

async fn sandbox(project: &Project, rig: &Rig) -> Result<String> {
    let tasks = project.select(&[], None)?;
    let mut engines = BTreeSet::new();
    for task in &tasks {
        engines.extend(rig.sandboxes.check(&task.environment).await.context(&task.id)?);
    }
    let engines = Vec::from_iter(engines).join(", ");
    // Harbor's default is to ask, so this alone is no fault.
    let asking = tasks.iter().filter(|task| task.environment.network).count();
    if asking == 0 || project.config.sandbox.allow_network {
        return Ok(engines);
    }
    Ok(format!("{engines}; allow_network is off, and {asking} of {} tasks ask for the network", tasks.len()))
}

async fn student(project: &Project, rig: &Rig) -> Result<String> {
    rig.agent_conditions(rig.run.agent).await?;
    let student = rig.student().await?;
    // A request now would slow a trial that is being timed.
    if !Lock::is_taken(&project.root)? {
        let messages = vec![Message::User { text: "Say hello.".into() }];
        let request = Request {
            messages,
            max_tokens: 4,
            time_left: Some(Duration::from_secs(300)),
            ..Request::default()
        };
        student.complete(&request).await.map_err(|error| match error {
            ModelError::Unavailable(error) | ModelError::Fatal(error) => error,
            ModelError::Overflow | ModelError::OutOfTime => {
                Error::new("it cannot answer a one-line prompt").hint("check the server's log")
            }
        })?;
    }
    let profile = student.profile();
    let window =
        profile.context_window.map_or("unknown window".to_owned(), |window| format!("{window}-token window"));
    let tools = if profile.native_tools { "native tool calls" } else { "text tool format" };
    Ok(format!("{} ({}, {window}, {tools})", profile.name, label(&project.config.student.api)))
}

async fn teacher(project: &Project, events: Events) -> Result<String> {
    Prompts::load(&project.prompts_dir(), Phase::A)?;
    match Writer::connect(&project.config.teacher, project.private_dirs()?, events).await? {
        Some(writer) => Ok(writer.name()),
        None => Ok(format!(
            "library, {} stock blocks for phase A",
            Library::load(&project.stock_dir(), Phase::A)?.untried(&|_| false)
        )),
    }
}

async fn harness(project: &Project) -> Result<String> {
    let best = History::read(project)?.best()?;
    require_sound(&best).await?;
    Ok(format!("{} loads, with {} blocks", best.name, best.harness.blocks().len()))
}

fn archive(project: &Project) -> Result<String> {
    let sealed = if project.verified_seal()?.is_some() { "the seal holds" } else { "not sealed yet" };
    Ok(format!(
        "{} cycles, {} trials, {sealed}",
        History::read(project)?.entries.len(),
        project.ledger()?.totals()?.trials
    ))
}
