use super::Context;
use crate::cycle::History;
use crate::error::Result;
use crate::report::patches;

/// Show how two harnesses differ
#[derive(clap::Args)]
pub struct Args {
    from: String,
    to: String,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let history = History::read(&context.project()?)?;
    let (from, to) = (history.resolve(&args.from)?.harness, history.resolve(&args.to)?.harness);
    for patch in patches(&from, &to) {
        context.out.record(&patch);
        context.out.patch(patch.diff.as_bytes());
    }
    Ok(())
}
