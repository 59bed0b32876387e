//! Several runs of one job on forked workspaces. The first to pass wins, and the rest stop.

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::RwLock;

use super::{Controller, Rig, Work};
use crate::agent::{Ending, Outcome, Step, strict};
use crate::error::{Error, Result};
use crate::harness::strict::Settings;
use crate::model::{Model, ModelError, Profile, Reply, Request};
use crate::sandbox::{Command, Sandbox};

pub const MOST_RACERS: u32 = 16;

pub struct Raced {
    /// With no winner, the first to have ended soundly.
    pub winner: usize,
    pub passed: bool,
    pub outcome: Outcome,
    /// Each racer's.
    pub steps: Vec<Vec<Step>>,
}

/// One racer for each sandbox, under the limits in `work`. A lone racer gets the job as it is.
///
/// Without an oracle, a strict racer passes by its own check of the whole, and any other by finishing.
/// If `count_every_token`, the losers' replies in flight are waited for.
pub async fn race(
    rig: &Rig,
    agent: Controller,
    work: Work<'_>,
    sandboxes: &[&dyn Sandbox],
    count_every_token: bool,
) -> Result<Raced> {
    let (student, asking) = (rig.model(agent).await?, RwLock::new(()));
    let settings = Settings::of(work.harness).map_err(|fault| Error::new(fault.to_string()))?;
    let mut steps = vec![Vec::new(); sandboxes.len()];
    let run = async |(index, steps): (usize, &mut Vec<Step>)| {
        let is_alone = sandboxes.len() == 1;
        let strategy = settings.strategies.get(index).filter(|_| !is_alone);
        let instruction = strategy
            .map_or(work.instruction.to_owned(), |it| format!("{}\n\n{it}", work.instruction.trim_end()));
        let name =
            if is_alone { work.name.to_owned() } else { format!("{}, racer {}", work.name, index + 1) };
        let journal = work.journal.map(|folder| folder.join(index.to_string()));
        let needs_seed = !is_alone && strategy.is_none();
        let seat = student.seat(work.harness.digest());
        let racer = Racer { student: seat.as_deref().unwrap_or(student), asking: &asking, needs_seed };
        let work = Work {
            name: &name,
            instruction: &instruction,
            sandbox: sandboxes[index],
            journal: journal.as_deref(),
            ..work
        };
        let outcome = rig.act(agent, &racer, work, steps).await?;
        Ok::<_, Error>((index, passes(&work, &outcome, steps).await, outcome))
    };
    let mut running: FuturesUnordered<_> = steps.iter_mut().enumerate().map(run).collect();
    let mut ended = Vec::new();
    while let Some((index, passed, outcome)) = running.next().await.transpose()? {
        let is_decided = passed || outcome.rig_fault.is_some();
        ended.push((index, passed, outcome));
        if is_decided {
            break;
        }
    }
    if count_every_token {
        // A waiting writer keeps new requests out.
        tokio::select! {
            biased;
            _ = asking.write() => {}
            _ = running.by_ref().count() => {}
        }
    }
    drop(running);
    for steps in steps.iter_mut().filter(|steps| !matches!(steps.last(), Some(Step::End { .. }))) {
        steps.push(Step::End { ending: Ending::Aborted });
    }
    let standing = |(_, passed, outcome): &(usize, bool, Outcome)| {
        (outcome.rig_fault.is_none(), !passed, outcome.ending == Ending::KilledSandbox)
    };
    let (winner, passed, outcome) = ended.into_iter().min_by_key(standing).expect("a race has a racer");
    Ok(Raced { winner, passed, outcome, steps })
}

async fn passes(work: &Work<'_>, outcome: &Outcome, steps: &[Step]) -> bool {
    match (strict::conclusion(steps), work.oracle) {
        _ if outcome.rig_fault.is_some() => false,
        (Some((verified, _)), _) => verified,
        (None, Some(oracle)) => {
            let timeout = std::time::Duration::from_secs_f64(work.limits.tool_seconds);
            work.sandbox
                .exec(Command { timeout, ..Command::new(oracle) })
                .await
                .is_ok_and(|output| output.succeeded())
        }
        (None, None) => outcome.ending == Ending::Finished,
    }
}

/// More racers than the server has slots would only queue.
pub async fn check_racers(rig: &Rig, agent: Controller, racers: u32) -> Result<()> {
    match rig.model(agent).await?.profile().slots {
        Some(slots) if racers > slots => {
            Err(Error::new(format!("the student's server has {slots} slots, too few for {racers} racers"))
                .hint(format!("race at most {slots}, or give the server more slots")))
        }
        _ => Ok(()),
    }
}

struct Racer<'a> {
    student: &'a dyn Model,
    asking: &'a RwLock<()>,
    /// For a racer that has no strategy of its own, as a server may be set to one seed.
    needs_seed: bool,
}

#[async_trait]
impl Model for Racer<'_> {
    fn profile(&self) -> &Profile {
        self.student.profile()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let _asking = self.asking.read().await;
        let seed = self.needs_seed.then(|| fastrand::u32(..1 << 31));
        self.student.complete(&Request { seed, ..request.clone() }).await
    }
}
