use std::path::PathBuf;

use super::Context;
use crate::cycle::export;
use crate::digest::short;
use crate::error::Result;

/// Write a frozen harness to a new folder, with its evidence and the student that it was measured on
#[derive(clap::Args)]
pub struct Args {
    dir: PathBuf,
    #[arg(long, default_value = "best")]
    harness: String,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let export = export(&context.project()?, &args.harness, &args.dir)?;
    let dir = args.dir.display();
    context.out.record(&export);
    context.out.text(format!(
        "Exported {} ({}) to {dir}; its README has the evidence.",
        export.name,
        short(&export.harness)
    ));
    context.out.text(format!("Use it with: evolve solve --harness {dir} \"the job\""));
    Ok(())
}
