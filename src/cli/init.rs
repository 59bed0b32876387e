use std::path::PathBuf;

use serde_json::json;

use super::Context;
use crate::error::Result;
use crate::project;

/// Write a working project: settings, the starting harness, teacher prompts and starter tasks
#[derive(clap::Args)]
pub struct Args {
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let kept = project::init(&args.dir)?;
    context.out.record(&json!({"project": args.dir.to_string_lossy(), "kept": kept}));
    context.out.text(format!("Wrote a project in {}.", args.dir.display()));
    if !kept.is_empty() {
        context.out.text(format!("Kept your own {}.", kept.join(", ")));
    }
    let subset = if kept.contains(&"tasks") { "" } else { " --subset quick" };
    context.out.text(format!(
        "In that folder, check the setup with `evolve doctor`, then run `evolve cycle --phase A{subset}`."
    ));
    Ok(())
}
