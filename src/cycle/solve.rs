//! One real job on a copy of a folder: the agent works in a sandbox, and its changes come back as a patch.

use std::path::PathBuf;

use futures_util::future::{join_all, try_join_all};

use super::workspace::{Changes, WORKDIR, Workspace};
use crate::agent::{Ending, Step, strict};
use crate::digest::Hasher;
use crate::error::{Context, Error, Result};
use crate::format::label;
use crate::harness::Harness;
use crate::harness::strict::Settings;
use crate::model::{Message, Request};
use crate::sandbox::{Environment, Sandbox};
use crate::trial::race::{Raced, check_racers, race};
use crate::trial::{Controller, Cost, Rig, Work};

#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub prompt: &'a str,
    pub harness: &'a Harness,
    pub agent: Controller,
    /// The oracle: a command that succeeds once the job is done.
    pub check: Option<&'a str>,
    pub racers: u32,
}

pub struct Solution {
    pub ending: Ending,
    /// The student's last words, or what strict mode has verified.
    pub answer: String,
    /// `None` where nothing checked the work.
    pub passed: Option<bool>,
    /// In a race, whose work this is, counted from 1.
    pub winner: Option<usize>,
    pub cost: Cost,
    pub patch: Vec<u8>,
    pub changes: Changes,
}

/// Gives up as soon as `stop` is ready. Strict mode then resumes when it is given the same order and files.
pub async fn solve(
    rig: &Rig,
    workspace: &Workspace,
    order: Order<'_>,
    stop: impl Future,
) -> Result<Solution> {
    let Order { agent, racers, .. } = order;
    if !agent.uses_student() {
        return Err(Error::new(format!("the agent {} uses no student", label(&agent)))
            .hint("give native, strict or pi"));
    }
    check_racers(rig, agent, racers).await?;
    let environment = Environment { network: true, ..Environment::empty(WORKDIR) };
    let mut sandboxes = Vec::new();
    let work = async {
        if agent == Controller::Strict
            && Settings::of(order.harness).is_ok_and(|it| it.is_small_talk(order.prompt))
        {
            return chat(rig, order.prompt).await;
        }
        rig.sandboxes.prepare(&environment).await?;
        sandboxes = try_join_all((0..racers).map(|_| rig.sandboxes.start(&environment))).await?;
        solve_in(&Vec::from_iter(sandboxes.iter().map(|sandbox| &**sandbox)), rig, workspace, order).await
    };
    let next = if agent == Controller::Strict { "go on from the last committed step" } else { "start again" };
    let solution = tokio::select! {
        solution = work => solution,
        _ = stop => Err(Error::new("interrupted; nothing in the folder was changed").hint(format!("run the same command to {next}"))),
    };
    join_all(sandboxes.iter().map(|sandbox| sandbox.stop())).await;
    solution
}

async fn solve_in(
    sandboxes: &[&dyn Sandbox],
    rig: &Rig,
    workspace: &Workspace,
    order: Order<'_>,
) -> Result<Solution> {
    let Order { prompt, harness, agent, check, racers } = order;
    try_join_all(sandboxes.iter().map(|sandbox| workspace.copy_to(*sandbox))).await?;
    let journal = (agent == Controller::Strict).then(|| journal(workspace, order)).transpose()?;
    let work = Work {
        name: "solve",
        instruction: prompt,
        harness,
        sandbox: sandboxes[0],
        limits: rig.limits(None),
        oracle: check,
        journal: journal.as_deref(),
    };
    let Raced { winner, passed, outcome, steps } = race(rig, agent, work, sandboxes, false).await?;
    if let Some(fault) = outcome.rig_fault {
        return Err(fault.error.hint("run `evolve doctor`; nothing in the folder was changed"));
    }
    let (changes, patch) = workspace.changes_in(sandboxes[winner]).await?;
    if let Some(folder) = journal {
        std::fs::remove_dir_all(&folder).context(folder.display())?;
    }
    let last_words = steps[winner].iter().rev().find_map(Step::reply).map(|reply| reply.message.text.trim());
    Ok(Solution {
        ending: outcome.ending,
        answer: strict::conclusion(&steps[winner])
            .map(|(_, answer)| answer)
            .or(last_words)
            .unwrap_or_default()
            .to_owned(),
        passed: (check.is_some() || agent == Controller::Strict).then_some(passed),
        winner: (racers > 1).then_some(winner + 1),
        cost: Cost::of(&steps.concat()),
        patch,
        changes,
    })
}

/// A folder that stands for this very job on these very files.
fn journal(workspace: &Workspace, order: Order) -> Result<PathBuf> {
    let mut job = Hasher::default();
    job.add(order.prompt)
        .add(order.harness.digest())
        .add(order.check.unwrap_or_default())
        .add(order.racers.to_le_bytes());
    workspace.add_to(&mut job);
    let given = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let state = given.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let state = state.ok_or_else(|| {
        Error::new("there is no home folder to keep the job's log in").hint("set XDG_STATE_HOME")
    })?;
    Ok(state.join("evolve/solve").join(&job.finish()[..24]))
}

async fn chat(rig: &Rig, prompt: &str) -> Result<Solution> {
    let messages = vec![Message::User { text: prompt.to_owned() }];
    let request = Request { messages, max_tokens: rig.limits(None).reply_tokens, ..Request::default() };
    let reply = rig.student().await?.complete(&request).await;
    let reply = reply.map_err(|error| Error::new(error.to_string()).hint("run `evolve doctor`"))?;
    Ok(Solution {
        ending: Ending::Finished,
        answer: reply.message.text.trim().to_owned(),
        passed: None,
        winner: None,
        cost: Cost::of(&[Step::Reply(reply)]),
        patch: Vec::new(),
        changes: Changes::new(),
    })
}
