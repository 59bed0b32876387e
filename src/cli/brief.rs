use serde_json::json;

use super::Context;
use super::context::{Selecting, Spending};
use crate::cycle::{current_brief, seal};
use crate::error::Result;
use crate::harness::Phase;
use crate::trial::{Allowance, Runner};

/// Print what the teacher would be sent, after running any trials that it needs
#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value = "A")]
    phase: Phase,
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    spending: Spending,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let project = context.project()?;
    let reader = Runner::new(project.config.rig(context.events()), project.ledger()?, Allowance::unlimited());
    let mut brief = current_brief(&project, &reader, args.phase, false).await?;
    if brief.is_none() {
        drop(reader);
        let session = context.session(&args.spending)?;
        seal(&session, Some(&args.selecting.into())).await?;
        brief = current_brief(&session.project, &session.runner, args.phase, true).await?;
    }
    let brief = brief.expect("the splits are sealed and the trials have run");
    context.out.record(&json!({"phase": args.phase, "brief": brief}));
    context.out.text(brief);
    Ok(())
}
