use std::path::Path;

use serde_json::json;

use super::Context;
use super::context::Spending;
use crate::cycle::{Check, check_tasks};
use crate::error::{Error, Result};
use crate::files::{read_text, write_atomic};
use crate::format::label;
use crate::project::Project;
use crate::split::read_labels;
use crate::task::{self, Import, Imported, harbor_job};

/// Read, prove and add to the task set
#[derive(clap::Subcommand)]
pub enum Command {
    /// List the tasks, and name those that cannot be read
    List(Which),
    /// Prove that each task passes with its solution and fails with no action
    Check(Which),
    /// Add tasks from elsewhere, or take triage buckets from a Harbor job's results
    Import(Source),
}

#[derive(clap::Args)]
pub struct Source {
    /// A folder, a git URL (URL#revision), a Harbor registry.json, a JSON Lines file, or a Harbor job's folder
    source: String,
    /// Which of a registry's datasets
    #[arg(long, value_name = "NAME[@VERSION]")]
    dataset: Option<String>,
}

#[derive(clap::Args)]
pub struct Which {
    /// Task ids; all by default
    tasks: Vec<String>,
    /// The tasks listed in NAME.txt in the tasks folder
    #[arg(long, value_name = "NAME", conflicts_with = "tasks")]
    subset: Option<String>,
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::List(which) => list(&which, context),
        Command::Check(which) => check(&which, context).await,
        Command::Import(Source { source, .. }) if harbor_job::is_job(source.as_ref()) => {
            import_job(source.as_ref(), context)
        }
        Command::Import(source) => import(&source, context),
    }
}

fn import(Source { source, dataset }: &Source, context: &Context) -> Result<()> {
    let into = context.project()?.tasks_dir();
    let Imported { added, unchanged, refused } =
        task::import(&Import { source, dataset: dataset.as_deref(), into: &into })?;
    for (result, ids) in [("added", &added), ("unchanged", &unchanged)] {
        ids.iter().for_each(|id| context.out.record(&json!({"id": id, "result": result})));
    }
    for (id, Error { message, hint, .. }) in &refused {
        context.out.record(&json!({"id": id, "result": "refused", "problem": message, "hint": hint}));
        let hint = hint.as_ref().map_or_default(|hint| format!(" ({hint})"));
        context.out.text(format!("{id} was not imported: {message}{hint}"));
    }
    context.out.text(format!(
        "Tasks in {}: {} added, {} already there. `evolve tasks check` proves them.",
        into.display(),
        added.len(),
        unchanged.len()
    ));
    if !refused.is_empty() {
        return Err(Error::new(format!("{} could not be imported", refused.len()))
            .hint("fix them and import again, or go on without them"));
    }
    Ok(())
}

/// Adds to the user's own buckets, which win.
fn import_job(job: &Path, context: &Context) -> Result<()> {
    let project = context.project()?;
    let (tasks, path) = (project.tasks()?, project.splits_dir().join("labels.txt"));
    let trials = harbor_job::read(job)?;
    if trials.iter().all(|trial| tasks.get(&trial.task).is_err()) {
        return Err(Error::new("none of the job's tasks is in this project").hint("import the tasks first"));
    }
    let mut buckets =
        harbor_job::buckets(&trials, project.config.run.pass_mark, project.config.split.attempts as usize)?;
    let (mut text, labelled) = if path.exists() {
        (read_text(&path)? + "\n", read_labels(&path, tasks)?)
    } else {
        Default::default()
    };
    buckets.retain(|id, _| tasks.get(id).is_ok() && !labelled.contains_key(*id));
    text.extend(buckets.iter().map(|(id, bucket)| format!("{id} {bucket}\n")));
    write_atomic(&path, text)?;
    buckets.iter().for_each(|(id, bucket)| context.out.record(&json!({"id": id, "bucket": bucket})));
    context.out.text(format!(
        "Read {} trials, and added {} to the buckets in splits/labels.txt. `evolve triage` runs the other tasks.",
        trials.len(),
        buckets.len()
    ));
    Ok(())
}

fn list(which: &Which, context: &Context) -> Result<()> {
    let project = context.project()?;
    let tasks = project.select(&which.tasks, which.subset.as_deref())?;
    let seal = project.seal()?;
    let split = |id: &str| seal.as_ref().and_then(|seal| seal.splits.name_of(id));
    for task in &tasks {
        let (id, has_solution) = (&task.id, task.has_solution());
        context.out.record(&json!({"id": id, "difficulty": task.difficulty, "category": task.category, "has_solution": has_solution, "split": split(id)}));
    }
    context.out.table(
        ["task", "difficulty", "category", "split"],
        tasks.iter().map(|task| {
            [&task.id, &task.difficulty, &task.category, split(&task.id).unwrap_or("-")].map(str::to_owned)
        }),
    );
    for (id, error) in unreadable(&project, which)? {
        context.out.record(&json!({"id": id, "problem": error.message, "hint": error.hint}));
        context.out.text(format!(
            "{id} cannot be read: {error}{}",
            error.hint.as_ref().map_or_default(|hint| format!(" ({hint})"))
        ));
    }
    let sealed = seal
        .filter(|seal| seal.opening.is_none())
        .map(|seal| format!("; {} more are sealed in Test", seal.splits.test.len()));
    context.out.text(format!("{} tasks{}.", tasks.len(), sealed.unwrap_or_default()));
    Ok(())
}

async fn check(which: &Which, context: &Context) -> Result<()> {
    let session = context.session(&Spending::default())?;
    let mut checks =
        check_tasks(&session.runner, &session.project.select(&which.tasks, which.subset.as_deref())?).await?;
    checks.extend(
        unreadable(&session.project, which)?.into_iter().map(|(id, error)| Check::refused(&id, error)),
    );
    checks.iter().for_each(|check| context.out.record(check));
    let row = |check: &Check| {
        let [solution, no_action] = [check.solution, check.no_action]
            .map(|status| status.map_or("-".to_owned(), |status| label(&status)));
        let hint = check.hint.as_ref().map_or_default(|hint| format!(" ({hint})"));
        [check.id.clone(), solution, no_action, check.problem.clone().unwrap_or("ok".to_owned()) + &hint]
    };
    context.out.table(["task", "with solution", "with no action", "result"], checks.iter().map(row));
    match checks.iter().filter(|check| !check.ok).count() {
        0 => context.out.text(format!("All {} tasks are sound.", checks.len())),
        unsound => {
            return Err(Error::new(format!("{unsound} of {} tasks are not sound", checks.len()))
                .hint("fix or remove them"));
        }
    }
    Ok(())
}

/// When every task was asked for, those that cannot be read.
fn unreadable(project: &Project, which: &Which) -> Result<Vec<(String, Error)>> {
    let (all, seal) = (which.tasks.is_empty() && which.subset.is_none(), project.seal()?);
    let shown = |(id, _): &&(String, Error)| all && !seal.as_ref().is_some_and(|seal| seal.hides(id));
    Ok(project.tasks()?.broken.iter().filter(shown).cloned().collect())
}
