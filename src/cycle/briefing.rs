//! A harness's Dev trials, and the brief made from them.

use super::{History, require_sound};
use crate::error::Result;
use crate::harness::{Harness, Phase};
use crate::project::Project;
use crate::split::{Seal, Splits};
use crate::teacher::{Brief, Evidence, Labels, Prompts};
use crate::trial::{Purpose, Runner, Spec, Trial};

pub(super) fn dev_specs(
    project: &Project,
    runner: &Runner,
    splits: &Splits,
    harness: &Harness,
) -> Result<Vec<Spec>> {
    Ok(runner.specs(
        &project.tasks_named(&splits.dev)?,
        harness,
        Purpose::Dev,
        project.config.teacher.dev_attempts,
    ))
}

pub(super) async fn recorded(runner: &Runner, specs: &[Spec]) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for spec in specs {
        trials.extend(runner.recorded(spec).await?);
    }
    Ok(trials)
}

pub(super) async fn brief(
    project: &Project,
    runner: &Runner,
    prompts: &Prompts,
    history: &History,
    splits: &Splits,
    harness: &Harness,
    trials: &[Trial],
) -> Result<(Evidence, String)> {
    let labels = Labels::read(&project.splits_dir(), splits)?;
    let evidence = Evidence::from_dev(trials, splits, &runner.ledger)?.with_labels(&labels, trials);
    if evidence.passes().of == 0 {
        runner.require_valid(trials)?;
    }
    let earlier: Vec<_> = history.entries.iter().map(|entry| entry.record.as_earlier()).collect();
    let student = runner.rig.student().await?.profile();
    let brief = prompts.brief(&Brief {
        evidence: &evidence,
        harness,
        earlier: &earlier,
        student,
        agent: runner.rig.run.agent,
        limits: runner.rig.limits(None),
    });
    Ok((evidence, brief))
}

/// What the teacher would be sent next. `None` if the splits are not sealed, or if the best harness has Dev
/// trials still to run and `run_missing`, which needs the project's lock, is false.
pub async fn current_brief(
    project: &Project,
    runner: &Runner,
    phase: Phase,
    run_missing: bool,
) -> Result<Option<String>> {
    let prompts = Prompts::load(&project.prompts_dir(), phase)?;
    let Some(Seal { splits, .. }) = project.verified_seal()? else { return Ok(None) };
    let history = History::read(project)?;
    let best = history.best()?;
    let specs = dev_specs(project, runner, &splits, &best.harness)?;
    let mut trials = recorded(runner, &specs).await?;
    if trials.len() < specs.len() {
        if !run_missing {
            return Ok(None);
        }
        require_sound(&best).await?;
        trials = runner.run_stage(&format!("Dev evidence for {}", best.name), &specs).await?;
    }
    Ok(Some(brief(project, runner, &prompts, &history, &splits, &best.harness, &trials).await?.1))
}
