//! One try at one task: a fresh sandbox, the agent, then the task's verifier.

use std::collections::BTreeMap;
use std::time::Instant;

use futures_util::future::{join_all, try_join_all};

use super::race::{Raced, race};
use super::replay::{Player, Source};
use super::turn::Turn;
use super::verify::{self, Outcome, Steps, Verification};
use super::{Controller, Cost, Key, Ledger, Rig, Spec, Status, Symptoms, Trace, Trial, Work};
use crate::agent::{self, Ending, Limits, Step};
use crate::digest;
use crate::error::{Error, Result};
use crate::format::now;
use crate::harness::Harness;
use crate::model::Model;
use crate::sandbox::{Sandbox, SandboxError};
use crate::task::Task;

pub(super) struct Attempt<'a> {
    pub rig: &'a Rig,
    pub ledger: &'a Ledger,
    pub spec: &'a Spec,
    /// The parent's trial, if this one is replayed from it.
    pub source: Option<&'a Source>,
}

impl Attempt<'_> {
    /// The sandbox starts while the turn is awaited, and the turn is given back before the last verifier runs, so
    /// the student waits for neither. An error means that the run must stop, and that there is no trial to keep.
    pub async fn run(&self, key: &Key, retry: u32, turn: &Turn<'_>) -> Result<(Trial, Trace)> {
        let Self { rig, ledger, spec, source } = *self;
        let (mut trial, mut trace) = (unstarted(spec, key, retry), Trace::default());
        if let Some(source) = source.filter(|source| source.needs_no_sandbox()) {
            trace = source.tie(&mut trial, &spec.harness);
            return Ok((trial, trace));
        }
        let student = rig.model(spec.agent).await?;
        let seat = student.seat(spec.harness.digest());
        let player =
            Player::new(seat.as_deref().unwrap_or(student), turn, source.map(|source| &source.trace));
        // A replay takes its turn only when it goes live.
        let first_turn = async { if source.is_none() { turn.take().await } else { Ok(()) } };
        let (taken, (sandbox, start_ms)) =
            tokio::join!(first_turn, timed(rig.sandboxes.start(&spec.task.environment)));
        trial.started_at = now();
        match sandbox {
            Ok(sandbox) => {
                let work = async {
                    taken?;
                    if spec.racers > 1 {
                        return self.race(&*sandbox, &mut trial, &mut trace).await;
                    }
                    let mut steps = Steps::new(&*sandbox, &spec.task);
                    while let Some(step) = steps.begin().await {
                        act(self, &step, (&*sandbox, &player), &mut trial, &mut trace).await?;
                        if steps.is_last() {
                            turn.give_back().await;
                        }
                        let played = player.played().await;
                        let is_tie = steps.is_last() && source.is_some_and(|source| source.is_tie(played));
                        if is_tie || trial.status == Status::Invalid || trial.ending == Ending::KilledSandbox
                        {
                            return Ok(());
                        }
                        trial.cost.verify_ms += timed(steps.verify()).await.1;
                    }
                    judge(rig, steps.finish(), &mut trial, &mut trace);
                    Ok::<_, Error>(())
                };
                let (worked, work_ms) = timed(work).await;
                turn.give_back().await;
                sandbox.stop().await;
                worked?;
                trial.cost.wall_ms = start_ms + work_ms;
            }
            Err(error) => {
                taken?;
                invalidate(&mut trial, &error.into());
            }
        }
        trace.requests = player.tape().await;
        if let Some(source) = source {
            source.finish((rig, ledger), spec, player.played().await, (&mut trial, &mut trace)).await?;
        }
        Ok((trial, trace))
    }

    /// The racers share the budget, and only the winner's sandbox meets the verifier. Its steps come first.
    async fn race(&self, first: &dyn Sandbox, trial: &mut Trial, trace: &mut Trace) -> Result<()> {
        let Self { rig, spec: Spec { task, harness, agent, racers, .. }, .. } = *self;
        let others = match try_join_all((1..*racers).map(|_| first.start_another(&task.environment))).await {
            Ok(others) => others,
            Err(error) => {
                invalidate(trial, &error.into());
                return Ok(());
            }
        };
        let sandboxes = Vec::from_iter(others.iter().map(|other| &**other).chain([first]));
        let mut runs = Vec::from_iter(sandboxes.iter().map(|sandbox| Steps::new(*sandbox, task)));
        let begun = join_all(runs.iter_mut().map(Steps::begin)).await;
        let mut judged = begun.iter().position(Option::is_none).unwrap_or(0);
        if let Some(step) = &begun[judged] {
            let limits = rig.limits(step.agent_timeout).shared_by(*racers);
            let Raced { winner, outcome, mut steps, .. } =
                race(rig, *agent, work(step, harness, first, limits), &sandboxes, true).await?;
            record(outcome, (steps.remove(winner), limits), trial, trace)?;
            trace.steps.extend(steps.concat());
            (judged, trial.cost) = (winner, Cost::of(&trace.steps));
        }
        if trial.status != Status::Invalid && trial.ending != Ending::KilledSandbox {
            let mut run = runs.swap_remove(judged);
            if begun[judged].is_some() {
                trial.cost.verify_ms = timed(run.verify()).await.1;
            }
            judge(rig, run.finish(), trial, trace);
        }
        join_all(others.iter().map(|other| other.stop())).await;
        Ok(())
    }
}

fn unstarted(spec: &Spec, key: &Key, retry: u32) -> Trial {
    Trial {
        id: digest::of(format!("{} {retry}", key.digest()))[..12].to_owned(),
        key: key.clone(),
        retry,
        agent: spec.agent,
        status: Status::Failed,
        ending: Ending::RigFault,
        reward: None,
        problem: None,
        block_fault: None,
        tampered: false,
        blocks: BTreeMap::new(),
        cost: Cost::default(),
        replay: None,
        symptoms: Symptoms::default(),
        started_at: now(),
    }
}

/// Works on one step of the task, and adds to what the earlier steps recorded.
async fn act(
    Attempt { rig, spec, .. }: &Attempt<'_>,
    task: &Task,
    (sandbox, model): (&dyn Sandbox, &dyn Model),
    trial: &mut Trial,
    trace: &mut Trace,
) -> Result<()> {
    let Spec { harness, agent, .. } = spec;
    if *agent == Controller::Oracle {
        match verify::run_solution(sandbox, task).await {
            Ok(output) => {
                trial.ending = if output.exit_code.is_some() { Ending::Finished } else { Ending::TimeLimit };
                trace
                    .steps
                    .extend([Step::Notice { text: output.text() }, Step::End { ending: trial.ending }]);
            }
            Err(SandboxError::Killed) => trial.ending = Ending::KilledSandbox,
            Err(SandboxError::Rig(error)) => invalidate(trial, &error),
        }
        return Ok(());
    }
    let limits = rig.limits(task.agent_timeout);
    let mut steps = Vec::new();
    let outcome = rig.act(*agent, model, work(task, harness, sandbox, limits), &mut steps).await?;
    record(outcome, (steps, limits), trial, trace)
}

fn work<'a>(task: &'a Task, harness: &'a Harness, sandbox: &'a dyn Sandbox, limits: Limits) -> Work<'a> {
    Work {
        name: &task.id,
        instruction: &task.instruction,
        harness,
        sandbox,
        limits,
        oracle: None,
        journal: None,
    }
}

fn record(
    outcome: agent::Outcome,
    (steps, limits): (Vec<Step>, Limits),
    trial: &mut Trial,
    trace: &mut Trace,
) -> Result<()> {
    trial.ending = outcome.ending;
    trial.block_fault = trial.block_fault.take().or(outcome.block_fault);
    match outcome.rig_fault {
        Some(fault) if fault.fatal => return Err(fault.error),
        Some(fault) => {
            trial.ending = Ending::RigFault;
            invalidate(trial, &fault.error);
        }
        None => {}
    }
    trial.symptoms = Symptoms::of(&steps, limits);
    for step in &steps {
        match step {
            Step::Loaded { blocks, .. } => {
                blocks.iter().for_each(|block| _ = trial.blocks.entry(block.clone()).or_default())
            }
            Step::Acted { block, .. } => *trial.blocks.entry(block.clone()).or_default() += 1,
            _ => {}
        }
    }
    trace.steps.extend(steps);
    trial.cost = Cost { verify_ms: trial.cost.verify_ms, ..Cost::of(&trace.steps) };
    Ok(())
}

fn judge(rig: &Rig, verification: Verification, trial: &mut Trial, trace: &mut Trace) {
    trial.tampered = verification.tampered;
    trace.verifier_output = verification.output;
    match verification.outcome {
        Outcome::Reward(reward) => {
            trial.reward = Some(reward);
            trial.status = if reward >= rig.run.pass_mark { Status::Passed } else { Status::Failed };
        }
        Outcome::NoReward(why) => trial.problem = Some(why),
        Outcome::Rig(error) => invalidate(trial, &error),
    }
}

fn invalidate(trial: &mut Trial, error: &Error) {
    trial.status = Status::Invalid;
    trial.problem = Some(match &error.hint {
        Some(hint) => format!("{error} ({hint})"),
        None => error.to_string(),
    });
}

async fn timed<T>(work: impl Future<Output = T>) -> (T, u64) {
    let start = Instant::now();
    (work.await, start.elapsed().as_millis() as u64)
}
