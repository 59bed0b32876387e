use super::Context;
use super::context::{Selecting, Spending};
use crate::cycle::make_splits;
use crate::error::Result;

/// Deal the learnable tasks into Dev, Val and Test, after any missing triage
#[derive(clap::Args)]
pub struct Args {
    /// [default: the seed under [split]]
    #[arg(long)]
    seed: Option<u64>,
    /// Replace lists that are not sealed yet
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    spending: Spending,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let splits =
        make_splits(&context.session(&args.spending)?, &args.selecting.into(), args.seed, args.force).await?;
    context.out.record(&splits);
    context.out.text(format!("Wrote splits/: {splits}. `evolve test seal` or the first cycle seals them."));
    Ok(())
}
