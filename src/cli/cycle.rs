use std::path::PathBuf;

use super::Context;
use super::context::{Selecting, Spending};
use super::output::{Output, duration};
use crate::cycle::{History, PhaseRun, Record, Request};
use crate::error::Result;
use crate::format::label;
use crate::harness::Phase;

const DEFAULT_CYCLES: u32 = 3;

/// Evolve the harness. First does any missing baseline, split and seal; resumes where it was stopped
#[derive(clap::Args)]
pub struct Args {
    /// A changes the prompt and control logic
    #[arg(long)]
    phase: Phase,
    /// [default: 3]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    cycles: Option<u32>,
    /// Offer this file in place of the teacher's: a .ts block, AGENTS.md, SYSTEM.md or a teacher's reply
    #[arg(long, value_name = "FILE")]
    block: Option<PathBuf>,
    /// After a change of conditions, run the parent again under the new ones
    #[arg(long)]
    rerun: bool,
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    spending: Spending,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let Args { phase, cycles, block, rerun, selecting, spending } = args;
    // A second cycle with the same file could only repeat the first.
    let cycles = if block.is_some() { 1 } else { cycles.unwrap_or(DEFAULT_CYCLES) } as usize;
    let (session, program) = (context.session(&spending)?, PathBuf::from("/proc/self/exe"));
    let request = Request { phase, cycles, block, selection: selecting.into(), rerun };
    let mut run = PhaseRun::start(&session, &request, &program).await?;
    while let Some(record) = run.next_cycle().await? {
        context.out.record(&record);
        print_verdict(&context.out, &record);
    }
    let totals = session.runner.ledger.totals()?;
    let best = History::read(&session.project)?.best()?.name;
    context.out.text(format!(
        "\nBest harness: {best}. The project has used {} trials and {} of student time.",
        totals.trials,
        duration(totals.student_seconds)
    ));
    let next = if session.project.seal()?.is_some_and(|seal| seal.opening.is_none()) {
        "`evolve test open` when you are done"
    } else {
        "`evolve export DIR`"
    };
    context.out.text(format!("Next: `evolve lineage`, more cycles, or {next}."));
    Ok(())
}

pub fn print_verdict(out: &Output, record: &Record) {
    let path = record.path.as_deref().unwrap_or("no file");
    out.text(format!("{} {}: {path} (teacher: {})", record.cycle, outcome(record), record.teacher));
    out.text(format!("   {}", record.detail));
    if let Some(evidence) = val_evidence(record) {
        out.text(format!(
            "   Val: {evidence}; {} trials, {} of student time",
            record.trials,
            duration(record.student_seconds)
        ));
    }
}

pub fn outcome(record: &Record) -> String {
    record.reason.map_or("accepted".to_owned(), |reason| format!("rejected ({})", label(&reason)))
}

/// `None` for a candidate that never got as far as a decision on Val.
pub fn val_evidence(record: &Record) -> Option<String> {
    match record.reason {
        None => Some(format!("{} (selected)", record.tally)),
        Some(reason) => reason.comes_from_val().then(|| record.tally.to_string()),
    }
}
