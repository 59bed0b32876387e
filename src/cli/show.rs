use serde_json::json;

use super::Context;
use super::cycle::print_verdict;
use super::output::{Output, duration};
use super::test::print_result;
use crate::cycle::{History, TaskEvidence};
use crate::error::{Error, Result};
use crate::format::label;
use crate::project::Project;
use crate::trial::{Status, Trial};

/// Show a harness: its blocks, and the verdict and evidence of its cycle
#[derive(clap::Args)]
pub struct Args {
    #[arg(default_value = "best")]
    harness: String,
    /// List its trials instead
    #[arg(long)]
    trials: bool,
    /// Print the brief that the cycle's teacher was sent instead
    #[arg(long, conflicts_with = "trials")]
    brief: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (project, out) = (context.project()?, &context.out);
    let history = History::read(&project)?;
    let named = history.resolve(&args.harness);
    let entry = history.entry(named.as_ref().map_or(&args.harness, |named| &named.name));
    // A refused proposal has a cycle to show, but no harness.
    let named = if entry.is_some_and(|entry| entry.record.harness.is_none()) && !args.trials {
        None
    } else {
        Some(named?)
    };
    let text = |name| entry.map_or(Ok(None), |entry| history.text(entry, name));
    if args.brief {
        let brief = text("brief.md")?.ok_or_else(|| {
            Error::new(format!("{} was not made from a brief", args.harness))
                .hint("`evolve brief` prints the next one")
        })?;
        out.record(&json!({"brief": brief}));
        out.text(brief);
        return Ok(());
    }
    let digest = named.as_ref().map(|named| named.harness.digest());
    if let Some(digest) = digest.filter(|_| args.trials) {
        return list_trials(&project, digest, out);
    }

    let (evidence, post_mortem) = (
        entry.map(|entry| history.evidence(entry)).transpose()?.unwrap_or_default(),
        text("post-mortem.md")?,
    );
    let opening = project
        .seal()?
        .and_then(|seal| seal.opening)
        .filter(|opening| Some(opening.harness.as_str()) == digest);
    let files: Vec<&String> = named.iter().flat_map(|named| named.harness.files().keys()).collect();
    let name = named.as_ref().map_or(&args.harness, |named| &named.name);
    let record = entry.map(|entry| &entry.record);
    out.record(&json!({"name": name, "harness": digest, "files": files, "cycle": record, "tasks": evidence, "post_mortem": post_mortem, "test": opening}));

    if let Some(digest) = digest {
        out.text(format!("Harness {name} ({digest})"));
        files.iter().for_each(|file| out.text(format!("   {file}")));
        out.text("");
    }
    if let Some(record) = record {
        print_verdict(out, record);
        out.text(format!("\nParent: {}\nRationale: {}", record.parent, record.rationale));
        post_mortem.inspect(|text| out.text(format!("Post-mortem: {text}")));
        let gate_tasks: Vec<&TaskEvidence> = evidence.iter().filter(|task| task.split != "dev").collect();
        if !gate_tasks.is_empty() {
            out.text("\nAttempts: + passed, - failed, ? invalid");
            let row = |task: &&TaskEvidence| {
                [task.task.clone(), task.split.clone(), marks(&task.parent), marks(&task.child)]
            };
            out.table(["task", "split", &record.parent, &record.cycle], gate_tasks.iter().map(row));
        }
    }
    opening.inspect(|opening| print_result(out, opening));
    Ok(())
}

fn marks(attempts: &[(String, Status)]) -> String {
    let mark = |(_, status): &(String, Status)| match status {
        Status::Passed => '+',
        Status::Failed => '-',
        Status::Invalid => '?',
    };
    attempts.iter().map(mark).collect()
}

fn list_trials(project: &Project, harness: &str, out: &Output) -> Result<()> {
    let (mut trials, seal) = (project.ledger()?.trials_of(harness)?, project.seal()?);
    trials.retain(|trial| !seal.as_ref().is_some_and(|seal| seal.hides(&trial.key.task)));
    trials.iter().for_each(|trial| out.record(trial));
    let row = |trial @ Trial { id, key, status, ending, .. }: &Trial| {
        [
            id.clone(),
            label(&key.purpose),
            key.task.clone(),
            key.attempt.to_string(),
            label(status),
            label(ending),
            duration(trial.spent().student_seconds()),
            trial.replay.as_ref().map_or("live".to_owned(), ToString::to_string),
        ]
    };
    out.table(
        ["trial", "purpose", "task", "attempt", "status", "ending", "student time", "source"],
        trials.iter().map(row),
    );
    Ok(())
}
