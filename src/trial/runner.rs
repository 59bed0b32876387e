//! Turns a list of wanted trials into results, running only those that the ledger lacks.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::attempt::Attempt;
use super::ledger::Standing;
use super::race::check_racers;
use super::replay::Source;
use super::turn::Turn;
use super::{Allowance, Conditions, Controller, Event, Key, Ledger, Purpose, Replaying, Rig, Trial};
use crate::agent::Ending;
use crate::error::{Error, Result};
use crate::harness::Harness;
use crate::task::Task;

/// This many attempts in a row lost to the server or the engine is an outage, not bad luck.
const OUTAGE_ATTEMPTS: usize = 3;

/// A wanted trial.
#[derive(Debug, Clone)]
pub struct Spec {
    pub task: Arc<Task>,
    pub harness: Harness,
    pub agent: Controller,
    pub purpose: Purpose,
    pub attempt: u32,
    /// Runs that share the trial's budget.
    pub racers: u32,
    /// `None` for a live trial.
    pub replaying: Option<Replaying>,
}

pub struct Runner {
    pub rig: Rig,
    pub ledger: Ledger,
    pub allowance: Allowance,
    agents: Semaphore,
    lost_in_a_row: Mutex<Vec<Key>>,
}

impl Runner {
    pub fn new(rig: Rig, ledger: Ledger, allowance: Allowance) -> Self {
        Self {
            agents: Semaphore::new(rig.run.concurrency),
            rig,
            ledger,
            allowance,
            lost_in_a_row: Mutex::default(),
        }
    }

    /// A trial by the configured agent.
    pub fn spec(&self, task: &Arc<Task>, harness: &Harness, purpose: Purpose, attempt: u32) -> Spec {
        Spec {
            task: task.clone(),
            harness: harness.clone(),
            agent: self.rig.run.agent,
            purpose,
            attempt,
            racers: 1,
            replaying: None,
        }
    }

    /// Every task once before any is tried again, so that work cut short is spread evenly.
    pub fn specs(
        &self,
        tasks: &[Arc<Task>],
        harness: &Harness,
        purpose: Purpose,
        attempts: u32,
    ) -> Vec<Spec> {
        (1..=attempts)
            .flat_map(|attempt| tasks.iter().map(move |task| self.spec(task, harness, purpose, attempt)))
            .collect()
    }

    pub fn stage(&self, name: &str, trials: usize) {
        (self.rig.events)(Event::Stage { name, trials });
    }

    pub fn note(&self, text: impl AsRef<str>) {
        (self.rig.events)(Event::Note(text.as_ref()));
    }

    /// Runs the trials as a stage of their own.
    pub async fn run_stage(&self, name: &str, specs: &[Spec]) -> Result<Vec<Trial>> {
        self.stage(name, specs.len());
        self.run(specs).await
    }

    /// One settled trial per spec, in their order. On an error, the trials in flight finish and are kept.
    pub async fn run(&self, specs: &[Spec]) -> Result<Vec<Trial>> {
        let mut trials = Vec::new();
        for spec in specs {
            let recorded = self.recorded(spec).await?;
            recorded.iter().for_each(|trial| (self.rig.events)(Event::Trial { trial, reused: true }));
            trials.push(recorded);
        }
        let due: Vec<_> = specs.iter().zip(&mut trials).filter(|(_, trial)| trial.is_none()).collect();
        self.allowance.expect(due.iter().filter(|(spec, _)| spec.agent.uses_student()).count());
        let halt = OnceLock::new();
        let settle = async |chain: Vec<Due>| {
            for (spec, place) in chain {
                match self.settle(spec, &halt).await {
                    Ok(trial) => *place = Some(trial),
                    Err(error) => drop(halt.set(error)),
                }
            }
        };
        // Beside every eight agents, one trial may be starting its sandbox and one verifying.
        let agents = self.rig.run.concurrency;
        let in_flight = agents + 2 * agents.div_ceil(8);
        stream::iter(chains(due)).for_each_concurrent(in_flight, settle).await;
        match halt.into_inner() {
            Some(error) => Err(error),
            None => Ok(trials.into_iter().flatten().collect()),
        }
    }

    pub async fn recorded(&self, spec: &Spec) -> Result<Option<Trial>> {
        Ok(match self.ledger.standing(&self.key(spec).await?.0)? {
            Standing::Settled(trial) => Some(*trial),
            Standing::Due { .. } => None,
        })
    }

    /// How the conditions have changed for tasks that a harness met before, but not yet under today's.
    pub async fn drift(
        &self,
        tasks: &[Arc<Task>],
        harness: &Harness,
        purpose: Purpose,
    ) -> Result<BTreeSet<String>> {
        let mut changes = BTreeSet::new();
        for task in tasks {
            let now = self.rig.conditions(task, self.rig.run.agent).await?;
            let met = self.ledger.conditions_met(harness.digest(), purpose, &task.id)?;
            if let Some(latest) = met.first().filter(|_| !met.contains(&now.digest())) {
                changes.extend(now.changes_since(&self.ledger.conditions(latest)?));
            }
        }
        Ok(changes)
    }

    /// Gets the user's yes ahead of a step that cannot be undone.
    pub async fn agree_to(&self, trials: usize) -> Result<()> {
        self.allowance.expect(trials);
        self.allowance.claim(0, self.pace(self.rig.run.agent).await?)
    }

    /// Wall seconds per trial, as measured so far.
    pub async fn pace(&self, agent: Controller) -> Result<Option<f64>> {
        let mean = self.ledger.mean_seconds(&self.rig.agent_conditions(agent).await?.student_digest())?;
        Ok(mean.map(|seconds| seconds / self.rig.run.concurrency as f64))
    }

    async fn key(&self, spec: &Spec) -> Result<(Key, Conditions)> {
        let mut conditions = self.rig.conditions(&spec.task, spec.agent).await?;
        if spec.racers > 1 {
            check_racers(&self.rig, spec.agent, spec.racers).await?;
            if spec.task.steps().len() > 1 {
                return Err(Error::new(format!("{} has several steps, and cannot be raced", spec.task.id))
                    .hint("leave it out, or do not race"));
            }
            conditions.set("run.race", spec.racers);
        }
        let key = Key {
            task: spec.task.id.clone(),
            task_digest: spec.task.digest()?,
            harness: spec.harness.digest().to_owned(),
            conditions: conditions.digest(),
            purpose: spec.purpose,
            attempt: spec.attempt,
        };
        Ok((key, conditions))
    }

    async fn settle(&self, spec: &Spec, halt: &OnceLock<Error>) -> Result<Trial> {
        let (key, conditions) = self.key(spec).await?;
        loop {
            match self.ledger.standing(&key)? {
                Standing::Settled(trial) => {
                    self.watch_for_outage(&trial)?;
                    (self.rig.events)(Event::Trial { trial: &trial, reused: false });
                    return Ok(*trial);
                }
                Standing::Due { retry } => {
                    halt.get().cloned().map_or(Ok(()), Err)?;
                    self.allowance.check_interrupt()?;
                    let source = self.source(spec).await?;
                    let attempt =
                        Attempt { rig: &self.rig, ledger: &self.ledger, spec, source: source.as_ref() };
                    let (trial, trace) = attempt.run(&key, retry, &Turn::new(self.turn(spec, halt))).await?;
                    trace.write(&self.ledger.trace_path(&trial.id))?;
                    self.ledger.add(&trial, &conditions)?;
                }
            }
        }
    }

    /// The parent's same attempt under the same conditions, if it has a sound one.
    async fn source(&self, spec: &Spec) -> Result<Option<Source>> {
        let Some(replaying) = &spec.replaying else { return Ok(None) };
        let trial = self.recorded(&Spec { harness: replaying.parent.clone(), ..spec.clone() }).await?;
        match trial.filter(|trial| trial.passed().is_some() && trial.block_fault.is_none()) {
            Some(trial) => Ok(Some(Source::new(&self.rig, &self.ledger, spec, replaying, trial).await?)),
            None => Ok(None),
        }
    }

    /// Waits until one more agent may be in flight, and charges it to the allowance.
    async fn turn(&self, spec: &Spec, halt: &OnceLock<Error>) -> Result<SemaphorePermit<'_>> {
        let permit = self.agents.acquire().await?;
        halt.get().cloned().map_or(Ok(()), Err)?;
        self.allowance.check_interrupt()?;
        if spec.agent.uses_student() {
            let pace = self.pace(spec.agent).await?;
            self.allowance.claim(1, pace).inspect_err(|error| drop(halt.set(error.clone())))?;
        }
        Ok(permit)
    }

    fn watch_for_outage(&self, trial: &Trial) -> Result<()> {
        let mut lost = self.lost_in_a_row.lock().expect("no holder panics");
        if trial.ending != Ending::RigFault || trial.key.purpose == Purpose::Check {
            lost.clear();
            return Ok(());
        }
        lost.push(trial.key.clone());
        if lost.len() < OUTAGE_ATTEMPTS {
            return Ok(());
        }
        lost.iter().try_for_each(|key| self.ledger.excuse(key))?;
        Err(rig_failure(trial))
    }

    /// Stops on trials that had to be valid, leaving them due for the next run.
    pub fn require_valid(&self, trials: &[Trial]) -> Result<()> {
        let invalid: Vec<&Trial> = trials.iter().filter(|trial| trial.passed().is_none()).collect();
        invalid.iter().try_for_each(|trial| self.ledger.excuse(&trial.key))?;
        invalid.first().map_or(Ok(()), |trial| Err(rig_failure(trial)))
    }
}

type Due<'a> = (&'a Spec, &'a mut Option<Trial>);

/// Puts each trial that replays another after that one. Chains run side by side.
fn chains(due: Vec<Due<'_>>) -> Vec<Vec<Due<'_>>> {
    let (mut chains, mut places) = (Vec::<Vec<Due>>::new(), HashMap::<_, usize>::new());
    for (spec, place) in due {
        let name = |harness| (&spec.task.id, spec.attempt, spec.purpose, Harness::digest(harness));
        let parent = spec.replaying.as_ref().and_then(|replaying| places.get(&name(&replaying.parent)));
        match parent {
            Some(&chain) => chains[chain].push((spec, place)),
            None => {
                places.insert(name(&spec.harness), chains.len());
                chains.push(vec![(spec, place)]);
            }
        }
    }
    chains
}

fn rig_failure(trial: &Trial) -> Error {
    Error::new(format!("the rig keeps failing: {}", trial.problem.as_deref().unwrap_or_default()))
        .hint("run `evolve doctor`, then the same command; the attempts that were lost will be run again")
}
