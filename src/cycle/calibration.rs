//! Calibrating strict mode's split threshold for the project's student.

use super::{History, Session, require_sound};
use crate::agent::Job;
use crate::agent::strict::calibrate::{self, Staircase};
use crate::error::Result;
use crate::format::now;
use crate::project::Calibration;
use crate::sandbox::Environment;
use crate::trial::{Cost, Event};

/// Probes the student under the best harness, and keeps the result. Finished probes outlive a stop.
pub async fn calibrate(session: &Session, probes: usize) -> Result<Calibration> {
    let Session { project, runner, .. } = session;
    let (best, rig) = (History::read(project)?.best()?, &runner.rig);
    require_sound(&best).await?;
    let (model, environment) = (rig.student().await?.as_ref(), Environment::empty("/app"));
    rig.sandboxes.prepare(&environment).await?;
    let note = format!(
        "calibration {} {}",
        best.harness.digest(),
        rig.agent_conditions(Default::default()).await?.digest()
    );
    let (mut staircase, mut student_seconds): (Staircase, f64) =
        runner.ledger.note(&note)?.unwrap_or_default();
    while staircase.probes.len() < probes {
        runner.allowance.check_interrupt()?;
        let (level, sandbox) = (staircase.next_level(), rig.sandboxes.start(&environment).await?);
        let name = format!("probe {} of {probes}, with {level} inputs", staircase.probes.len() + 1);
        (rig.events)(Event::Stage { name: &name, trials: 0 });
        let job = Job {
            instruction: "",
            harness: &best.harness,
            model,
            sandbox: &*sandbox,
            limits: rig.limits(None),
        };
        let mut steps = Vec::new();
        let (outcome, passed) = calibrate::probe(job, level, &mut |step| steps.push(step)).await;
        sandbox.stop().await;
        if let Some(fault) = outcome.rig_fault {
            return Err(fault.error.hint("run `evolve doctor`, then the same command"));
        }
        staircase.probes.push((level, passed));
        student_seconds += Cost::of(&steps).student_seconds();
        runner.ledger.set_note(&note, Some(&(&staircase, student_seconds)))?;
    }
    let calibration = Calibration {
        student: model.profile().name.clone(),
        harness: best.harness.digest().to_owned(),
        fit: staircase.fit(),
        staircase,
        student_seconds,
        finished_at: now(),
    };
    project.keep_calibration(&calibration)?;
    runner.ledger.set_note::<()>(&note, None)?;
    Ok(calibration)
}
