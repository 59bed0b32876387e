use std::path::{Path, PathBuf};

use serde_json::json;

use super::Context;
use super::output::duration;
use crate::cycle::{History, Named, Workspace, exported_config, require_sound};
use crate::error::{Error, Result};
use crate::format::label;
use crate::project::{Lock, Project};
use crate::trial::Event;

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
    let rig = config.rig(context.events());
    let stage =
        format!("{} is working, with the harness {}", rig.student().await?.profile().name, named.name);
    context.progress.show(Event::Stage { name: &stage, trials: 0 });
    let solution = workspace.solve(&rig, &named.harness, &args.prompt).await?;
    context.progress.finish();

    let applied = args.apply.then(|| workspace.apply(&solution)).transpose();
    let changed: Vec<&String> = solution.changes.iter().map(|(path, _)| path).collect();
    context.out.record(&json!({
        "ending": solution.ending, "answer": solution.answer, "changed": changed, "patch": String::from_utf8_lossy(&solution.patch),
        "applied": applied == Ok(Some(())), "cost": solution.cost,
    }));
    context.out.patch(&solution.patch);
    if !solution.answer.is_empty() {
        note(&format!("The student says: {}", solution.answer));
    }
    let outcome = match applied? {
        _ if changed.is_empty() => "No file changed.".to_owned(),
        Some(()) => format!("Applied the changes to {} files.", changed.len()),
        None => {
            format!("{} files would change; pipe the patch to `git apply`, or use --apply.", changed.len())
        }
    };
    note(&format!(
        "Ending: {}, after {} of student time. {outcome}",
        label(&solution.ending),
        duration(solution.cost.student_seconds())
    ));
    Ok(())
}
