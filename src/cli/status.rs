use serde_json::json;

use super::Context;
use super::output::duration;
use super::progress::Standing;
use crate::cycle::History;
use crate::error::Result;
use crate::project::Lock;
use crate::split::Splits;

/// Show where the project stands, and the progress of a run in another terminal
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, context: &Context) -> Result<()> {
    let (project, out) = (context.project()?, &context.out);
    let running = Lock::is_taken(&project.root)?;
    let standing = Standing::read(&project).filter(|_| running);
    let (history, seal, totals) = (History::read(&project)?, project.seal()?, project.ledger()?.totals()?);
    let splits = seal
        .as_ref()
        .map_or_else(|| Splits::read(&project.splits_dir()), |seal| Ok(Some(seal.splits.clone())))?;
    let opening = seal.as_ref().and_then(|seal| seal.opening.as_ref());
    let test = match (&seal, opening) {
        (None, _) => "not sealed",
        (_, None) => "sealed",
        (_, Some(opening)) if opening.result.is_none() => "being opened",
        _ => "opened",
    };
    let (best, cycles, accepted) = (history.best()?.name, history.entries.len(), history.accepted().count());
    out.record(&json!({
        "running": running, "progress": standing, "best": best, "cycles": cycles, "accepted": accepted,
        "splits": splits.as_ref().map(Splits::sizes), "test": test,
        "trials": totals.trials, "invalid": totals.invalid, "student_seconds": totals.student_seconds,
    }));
    let activity = standing.map(|standing| format!("{standing} (process {})", standing.pid));
    out.text(format!("Running  {}", activity.as_deref().unwrap_or(if running { "yes" } else { "no" })));
    out.text(format!("Splits   {}", splits.map_or("none yet".to_owned(), |splits| splits.to_string())));
    let result = opening
        .and_then(|opening| Some(format!(" for {}: {}", opening.harness_name, opening.result.as_ref()?)));
    out.text(format!("Test     {test}{}", result.unwrap_or_default()));
    out.text(format!("Cycles   {cycles}, of which {accepted} accepted; the best harness is {best}"));
    out.text(format!(
        "Trials   {}, of which {} invalid; {} of student time",
        totals.trials,
        totals.invalid,
        duration(totals.student_seconds)
    ));
    Ok(())
}
