use super::Context;
use super::context::{Selecting, Spending};
use crate::cycle::{Triaged, triage};
use crate::error::Result;
use crate::format::label;
use crate::stats::Rates;

/// Run the bare baseline, and sort the tasks into learnable, floor, saturated and invalid
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    spending: Spending,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let mut rows = triage(&context.session(&args.spending)?, &args.selecting.into()).await?;
    rows.sort_by_key(|row| row.bucket);
    rows.iter().for_each(|row| context.out.record(row));
    let cells = |row: &Triaged| {
        let modes: Vec<String> = row.failure_modes.iter().take(3).map(label).collect();
        [row.id.clone(), row.passes.to_string(), label(&row.bucket), row.why.clone(), modes.join(", ")]
    };
    context.out.table(["task", "passes", "bucket", "why", "main failure modes"], rows.iter().map(cells));
    if let Some(rates) = Rates::of(&rows.iter().map(|row| row.passes).collect::<Vec<_>>(), 3) {
        context.out.text("");
        context.out.rates(&[("bare", &rates)]);
        context.out.text("These trials choose the tasks, so no comparison uses them.");
    }
    Ok(())
}
