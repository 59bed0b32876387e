use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::Context;
use super::context::racers;
use super::output::duration;
use super::trees::Trees;
use crate::cycle::{History, Named, Order, Workspace, exported_config, require_sound, solve};
use crate::error::{Error, Result};
use crate::format::label;
use crate::project::{Lock, Project};
use crate::trial::{Controller, Event};

/// Do one real job on a copy of the current folder, and print the changes as a patch
#[derive(clap::Args)]
pub struct Args {
    #[arg(allow_hyphen_values = true)]
    prompt: String,
    /// Outside a project: bare, or a folder such as an export
    #[arg(long, default_value = "best")]
    harness: String,
    /// Work on this folder instead
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Apply the patch, unless the files that it touches have changed meanwhile
    #[arg(long)]
    apply: bool,
    /// [default: the agent under [run]]
    #[arg(long)]
    agent: Option<Controller>,
    /// A shell command that succeeds once the job is done. It may grade the work with a line `score: N`
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Run this many agents, each on its own copy, and take the first that passes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = racers())]
    race: u32,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    if args.prompt.trim().is_empty() {
        return Err(
            Error::new("the prompt is empty").hint("say what to do: evolve solve \"fix the failing test\"")
        );
    }
    let note = |text: &str| context.progress.show(Event::Note(text));
    let (named, config, left_out, _lock) = match Project::around(Path::new("."))? {
        Some(project) => {
            // Sharing the student would slow the trials of a run that is being timed.
            let lock = Lock::take(&project.root)?;
            let left_out = vec![project.tasks_dir(), project.archive_dir(), project.splits_dir()];
            (History::read(&project)?.resolve(&args.harness)?, project.config, left_out, Some(lock))
        }
        None => {
            let named = Named::standalone(&args.harness)?.ok_or_else(|| {
                Error::new(format!(
                    "{} is not a folder, and there is no project here to look it up in",
                    args.harness
                ))
                .hint("give --harness a folder written by `evolve export`")
            })?;
            (named, exported_config(Path::new(&args.harness))?.unwrap_or_default(), Vec::new(), None)
        }
    };
    require_sound(&named).await?;
    let workspace = Workspace::read(&args.dir, left_out)?;
    let (progress, trees) = (context.progress.clone(), Trees::default());
    let rig = config.rig(Arc::new(move |event| trees.show(&progress, event)));
    let stage =
        format!("{} is working, with the harness {}", rig.student().await?.profile().name, named.name);
    context.progress.show(Event::Stage { name: &stage, trials: 0 });
    let agent = args.agent.unwrap_or(config.run.agent);
    let order = Order {
        prompt: &args.prompt,
        harness: &named.harness,
        agent,
        check: args.check.as_deref(),
        racers: args.race,
    };
    let mut interrupts = signal(SignalKind::interrupt())?;
    let solution = solve(&rig, &workspace, order, interrupts.recv()).await?;
    context.progress.finish();

    let check_failed = args.check.is_some() && solution.passed == Some(false);
    let applied = (args.apply && !check_failed).then(|| workspace.apply(&solution.changes)).transpose();
    let changed: Vec<&String> = solution.changes.iter().map(|(path, _)| path).collect();
    context.out.record(&json!({
        "ending": solution.ending, "answer": solution.answer, "changed": changed, "patch": String::from_utf8_lossy(&solution.patch),
        "applied": applied == Ok(Some(())), "cost": solution.cost, "passed": solution.passed, "winner": solution.winner,
    }));
    context.out.patch(&solution.patch);
    if !solution.answer.is_empty() {
        let speaker = if agent == Controller::Strict { "" } else { "The student says: " };
        note(&format!("{speaker}{}", solution.answer));
    }
    let files = if changed.len() == 1 { "1 file".to_owned() } else { format!("{} files", changed.len()) };
    let outcome = match applied? {
        _ if changed.is_empty() => "No file changed.".to_owned(),
        Some(()) => format!("Applied the changes to {files}."),
        None => format!("{files} would change; pipe the patch to `git apply`, or use --apply."),
    };
    note(&format!(
        "Ending: {}, after {} of student time. {outcome}",
        label(&solution.ending),
        duration(solution.cost.student_seconds())
    ));
    solution.winner.inspect(|racer| note(&format!("This is the work of racer {racer} of {}.", args.race)));
    if check_failed {
        return Err(Error::new("the check does not pass, so nothing was applied")
            .hint("read the patch, or try again with --race"));
    }
    Ok(())
}
