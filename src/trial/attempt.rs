//! One try at one task: a fresh sandbox, the agent, then the task's verifier.

use std::collections::BTreeMap;
use std::time::Instant;

use tokio::sync::SemaphorePermit;

use super::verify::{self, Outcome, Steps, Verification};
use super::{Controller, Cost, Key, Rig, Spec, Status, Symptoms, Trace, Trial, Work};
use crate::agent::{Ending, Step};
use crate::digest;
use crate::error::{Error, Result};
use crate::format::now;
use crate::sandbox::{Sandbox, SandboxError};
use crate::task::Task;

/// The sandbox starts while `turn` is awaited, and the turn is given back before the last verifier runs, so the
/// student waits for neither. An error means that the run must stop, and that there is no trial to keep.
pub(super) async fn attempt(
    rig: &Rig,
    spec: &Spec,
    key: &Key,
    retry: u32,
    turn: impl Future<Output = Result<SemaphorePermit<'_>>>,
) -> Result<(Trial, Trace)> {
    let (turn, (sandbox, start_ms)) = tokio::join!(turn, timed(rig.sandboxes.start(&spec.task.environment)));
    let mut trial = Trial {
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
        symptoms: Symptoms::default(),
        started_at: now(),
    };
    let mut trace = Trace::default();
    match sandbox {
        Ok(sandbox) => {
            let work = async {
                let mut turn = Some(turn?);
                let mut steps = Steps::new(&*sandbox, &spec.task);
                while let Some(step) = steps.begin().await {
                    act(rig, spec, &step, &*sandbox, &mut trial, &mut trace).await?;
                    drop(turn.take_if(|_| steps.is_last()));
                    if trial.status == Status::Invalid || trial.ending == Ending::KilledSandbox {
                        return Ok(());
                    }
                    trial.cost.verify_ms += timed(steps.verify()).await.1;
                }
                judge(rig, steps.finish(), &mut trial, &mut trace);
                Ok::<_, Error>(())
            };
            let (worked, work_ms) = timed(work).await;
            sandbox.stop().await;
            worked?;
            trial.cost.wall_ms = start_ms + work_ms;
        }
        Err(error) => {
            drop(turn?);
            invalidate(&mut trial, &error.into());
        }
    }
    Ok((trial, trace))
}

/// Works on one step of the task, and adds to what the earlier steps recorded.
async fn act(
    rig: &Rig,
    spec: &Spec,
    task: &Task,
    sandbox: &dyn Sandbox,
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
    let (outcome, steps) = rig
        .act(*agent, Work { name: &task.id, instruction: &task.instruction, harness, sandbox, limits })
        .await?;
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
