//! Whether a change would have acted in trials that are already recorded. It costs no student time.

use super::Session;
use crate::agent::Parting;
use crate::error::Result;
use crate::gate::{Reason, Rejection};
use crate::harness::Harness;
use crate::trial::{Replaying, Trace, Trial, replay};

/// Whether `other` would, or might, have done anything else in these trials of `recorder`.
pub(super) async fn differs_in(
    session: &Session,
    trials: &[Trial],
    recorder: &Harness,
    other: &Harness,
) -> Result<bool> {
    let Session { project, runner, .. } = session;
    for trial in trials.iter().filter(|trial| trial.passed().is_some()) {
        let trace = Trace::read(&runner.ledger.trace_path(&trial.id))?;
        let task = project.tasks()?.get(&trial.key.task)?;
        if replay::parting(&runner.rig, &task, &trace, recorder, other).await? != Parting::Never {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `None` where replay is off or cannot be used.
pub(super) fn replaying(session: &Session, parent: &Harness, child: &Harness) -> Option<Replaying> {
    Replaying::new(parent, child).filter(|_| session.project.config.gate.replay)
}

/// Refuses a child that would have changed nothing in any of its parent's Dev trials.
pub(super) async fn never_acts(
    session: &Session,
    dev: &[Trial],
    parent: &Harness,
    child: &Harness,
) -> Result<Option<Rejection>> {
    let valid = dev.iter().filter_map(Trial::passed).count();
    if valid == 0
        || replaying(session, parent, child).is_none()
        || differs_in(session, dev, parent, child).await?
    {
        return Ok(None);
    }
    let detail = format!(
        "it never acts in any of the {valid} recorded Dev trials, so it can fix none of their failures"
    );
    Ok(Some(Reason::NeverActs.because(detail)))
}
