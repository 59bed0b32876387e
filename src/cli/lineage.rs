use super::Context;
use super::cycle::false_accept_risk;
use crate::cycle::{Entry, History};
use crate::digest::short;
use crate::error::Result;

/// List every cycle with its parent and verdict
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, context: &Context) -> Result<()> {
    let (history, out) = (History::read(&context.project()?)?, &context.out);
    history.entries.iter().for_each(|entry| out.record(&entry.record));
    let start = history.start()?;
    let root = ["start", "-", short(start.harness.digest()), "-", "-", "-", "-"].map(str::to_owned);
    let row = |Entry { record, .. }: &Entry| {
        [
            format!("{}{}", record.cycle, if record.test_held_out { "" } else { "*" }),
            record.parent.clone(),
            record.harness.as_deref().map_or("-", short).to_owned(),
            record.path.clone().unwrap_or("-".to_owned()),
            record.teacher.clone(),
            record.outcome(),
            record.val_evidence().unwrap_or("-".to_owned()),
        ]
    };
    out.table(
        ["cycle", "parent", "harness", "block", "teacher", "verdict", "Val"],
        std::iter::once(root).chain(history.entries.iter().map(row)),
    );
    if history.entries.iter().any(|entry| !entry.record.test_held_out) {
        out.text("* after Test was opened: it is no longer held out.");
    }
    out.text(format!("Best harness: {}.", history.best()?.name));
    false_accept_risk(&history).inspect(|risk| out.text(risk));
    Ok(())
}
