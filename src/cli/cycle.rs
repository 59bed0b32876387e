use std::path::PathBuf;

use super::Context;
use super::context::{Selecting, Spending};
use super::output::{Output, duration};
use crate::cycle::{Effort, History, PhaseRun, Record, Request};
use crate::error::Result;
use crate::harness::Phase;

pub const DEFAULT_CYCLES: u32 = 3;

/// Evolve the harness. First does any missing baseline, split and seal; resumes where it was stopped
#[derive(clap::Args)]
pub struct Args {
    /// A changes the prompt and control logic, B the tools, and C what the student sees of its history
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
    let history = History::read(&session.project)?;
    let best = history.best()?.name;
    context.out.text(format!(
        "\nBest harness: {best}. The project has used {} trials and {} of student time.",
        totals.trials,
        duration(totals.student_seconds)
    ));
    false_accept_risk(&history).inspect(|risk| context.out.text(risk));
    let next = if session.project.seal()?.is_some_and(|seal| seal.opening.is_none()) {
        "`evolve test open` when you are done"
    } else {
        "`evolve export DIR`"
    };
    context.out.text(format!("Next: `evolve lineage`, more cycles, or {next}."));
    Ok(())
}

/// Alpha is spent anew on each candidate. They share parents, so only the sum is a sound bound.
pub fn false_accept_risk(history: &History) -> Option<String> {
    history.accepted().next()?;
    let records = history.entries.iter().map(|entry| &entry.record);
    let alphas: Vec<f64> =
        records.filter(|record| record.val_evidence().is_some()).map(|record| record.gate.alpha).collect();
    let risk = match alphas.iter().sum::<f64>() {
        risk @ ..1.0 => format!("the chance of a false accept is at most {:.0}%", risk * 100.0),
        risk => format!("up to {risk:.1} false accepts are to be expected"),
    };
    Some(format!("Candidates tested on Val: {}, so {risk}. Only Test measures the lift.", alphas.len()))
}

pub fn print_verdict(out: &Output, record: &Record) {
    let path = record.path.as_deref().unwrap_or("no file");
    out.text(format!("{} {}: {path} (teacher: {})", record.cycle, record.outcome(), record.teacher));
    out.text(format!("   {}", record.detail));
    if let Some(evidence) = record.val_evidence() {
        out.text(format!(
            "   Val: {evidence}; {} trials, {} of student time",
            record.trials,
            duration(record.student_seconds)
        ));
    }
    let Effort { live, replayed, ties, .. } = record.effort;
    if replayed + ties > 0 {
        let saved = duration((record.student_seconds_if_live - record.student_seconds).max(0.0));
        out.text(format!(
            "   Replay: {ties} ties, {replayed} begun from the parent's trial, {live} live; {saved} saved"
        ));
    }
    record
        .tokens
        .iter()
        .flat_map(|tokens| tokens.warnings())
        .for_each(|warning| out.text(format!("   {warning}")));
}
