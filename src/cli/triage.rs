use serde_json::json;

use super::Context;
use super::context::{Selecting, Spending};
use crate::cycle::{Triaged, assisted_triage, triage};
use crate::error::Result;
use crate::format::label;
use crate::stats::Rates;
use crate::teacher::{Label, count_modes};

/// Run the bare baseline, and sort the tasks into learnable, floor, saturated and invalid
#[derive(clap::Args)]
pub struct Args {
    /// Seal the splits, then have the teacher read the failed Dev trials and label each task in splits/triage.toml
    #[arg(long)]
    assist: bool,
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    spending: Spending,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    if args.assist {
        print_labels(
            context,
            &assisted_triage(&context.session(&args.spending)?, &args.selecting.into()).await?,
        );
        return Ok(());
    }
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

fn print_labels(context: &Context, labels: &[Label]) {
    let out = &context.out;
    if labels.is_empty() {
        return out.text("No Dev task has both a failure and a label.");
    }
    for found in labels {
        let mut record = json!(found);
        record["model_labelled"] = found.model_labelled_by.is_some().into();
        out.record(&record);
        let secondary: String = found.secondary.iter().map(|mode| format!(", {}", label(mode))).collect();
        let liftable = if found.liftable { "liftable" } else { "not liftable" };
        let source = found
            .model_labelled_by
            .as_ref()
            .map_or("your label".into(), |teacher| format!("model-labelled by {teacher}"));
        out.text(format!(
            "{}: {}{secondary}; {liftable} ({source})\n   {}",
            found.task,
            label(&found.primary),
            found.reason
        ));
    }
    let counts = count_modes(&labels.iter().map(Label::finding).collect::<Vec<_>>());
    let rows = counts.iter().map(|(mode, count)| {
        [label(mode), count.anywhere.to_string(), count.as_primary.to_string(), count.liftable.to_string()]
    });
    out.text("");
    out.table(["failure mode", "tasks", "as primary", "liftable"], rows);
    out.text("\nYou can correct these in splits/triage.toml. Briefs get the counts, and never the reasons.");
}
