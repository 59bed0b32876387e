use serde_json::json;

use super::Context;
use super::context::Spending;
use super::output::Output;
use crate::cycle::{open_test, seal};
use crate::error::Result;
use crate::split::Opening;

/// Seal the Test split, or open it once
#[derive(clap::Subcommand)]
pub enum Command {
    /// Record the splits, and hide Test until it is opened
    Seal,
    /// Run the frozen harness against bare on Test, once and for good
    Open {
        /// [default: best]
        #[arg(long)]
        harness: Option<String>,
        /// Per task and side [default: 3]
        #[arg(long, value_parser = clap::value_parser!(u32).range(1..=10_000))]
        attempts: Option<u32>,
        #[command(flatten)]
        spending: Spending,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::Seal => {
            let seal = seal(&context.session(&Spending::default())?, None).await?;
            context.out.record(&json!({"sealed_at": seal.sealed_at, "sizes": seal.splits.sizes(), "opened": seal.opening.is_some()}));
            let state = if seal.opening.is_some() {
                "Test has been opened"
            } else {
                "Test is hidden until `evolve test open`"
            };
            context.out.text(format!("Sealed on {}. {state}.", seal.sealed_at));
        }
        Command::Open { harness, attempts, spending } => {
            let opening = open_test(&context.session(&spending)?, harness.as_deref(), attempts).await?;
            context.out.record(&opening);
            let rows = opening
                .tasks
                .iter()
                .map(|(task, (bare, frozen))| [task.clone(), bare.to_string(), frozen.to_string()]);
            context.out.table(["Test task", "bare", &opening.harness_name], rows);
            context.out.text("");
            print_result(&context.out, &opening);
        }
    }
    Ok(())
}

pub fn print_result(out: &Output, opening: &Opening) {
    let Some(result) = &opening.result else { return };
    out.rates(&[("bare", &result.before), (&opening.harness_name, &result.after)]);
    out.text(format!("{} against bare on Test: {result}.", opening.harness_name));
    if opening.dropped > 0 {
        out.text(format!("{} pairs of attempts are left out because the rig failed.", opening.dropped));
    }
}
