//! Proves tasks sound: each passes with its solution and fails with no action.

use std::sync::Arc;

use serde::Serialize;

use crate::error::Result;
use crate::harness::Harness;
use crate::task::Task;
use crate::trial::{Controller, Purpose, Runner, Spec, Status, Trial};

#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub id: String,
    pub ok: bool,
    /// `None` when the task has no solution, or could not run.
    pub solution: Option<Status>,
    pub no_action: Option<Status>,
    pub problem: Option<String>,
    pub hint: Option<String>,
}

impl Check {
    pub fn refused(id: &str, error: crate::error::Error) -> Self {
        Self {
            id: id.to_owned(),
            ok: false,
            solution: None,
            no_action: None,
            problem: Some(error.message),
            hint: error.hint,
        }
    }
}

/// One check per task, in their order. It takes no student time, and is always run afresh after a failure,
/// since the cause may have been the machine's.
pub async fn check_tasks(runner: &Runner, tasks: &[Arc<Task>]) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    let mut specs = Vec::new();
    for task in tasks {
        if let Err(error) = runner.rig.conditions(task, Controller::Nop).await {
            checks.push(Check::refused(&task.id, error));
            continue;
        }
        checks.push(Check {
            id: task.id.clone(),
            ok: true,
            solution: None,
            no_action: None,
            problem: None,
            hint: None,
        });
        for agent in [Controller::Oracle, Controller::Nop].into_iter().skip(usize::from(!task.has_solution()))
        {
            let mut spec = Spec { agent, ..runner.spec(task, &Harness::bare(), Purpose::Check, 1) };
            while runner.recorded(&spec).await?.is_some_and(|trial| problem(&trial).is_some()) {
                spec.attempt += 1;
            }
            specs.push((checks.len() - 1, spec));
        }
    }
    let (places, specs): (Vec<usize>, Vec<Spec>) = specs.into_iter().unzip();
    for (place, trial) in places.into_iter().zip(runner.run_stage("checking the tasks", &specs).await?) {
        let check = &mut checks[place];
        *(if trial.agent == Controller::Oracle { &mut check.solution } else { &mut check.no_action }) =
            Some(trial.status);
        if let Some(problem) = problem(&trial).filter(|_| check.ok) {
            (check.ok, check.problem, check.hint) =
                (false, Some(problem), Some(format!("see `evolve trace {}`", trial.id)));
        }
    }
    Ok(checks)
}

fn problem(trial: &Trial) -> Option<String> {
    let why = trial.problem.as_ref().map_or_default(|problem| format!(": {problem}"));
    match (trial.agent, trial.status) {
        (_, Status::Invalid) => Some(format!("it cannot be run{why}")),
        (Controller::Oracle, Status::Failed) => Some(format!("its solution does not pass{why}")),
        (Controller::Nop, Status::Passed) => Some("it passes with no action".to_owned()),
        _ => None,
    }
}
