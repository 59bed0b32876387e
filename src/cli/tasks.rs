use serde_json::json;

use super::Context;
use super::context::Spending;
use crate::cycle::{Check, check_tasks};
use crate::error::{Error, Result};
use crate::format::label;
use crate::project::Project;

/// Read and prove the task set
#[derive(clap::Subcommand)]
pub enum Command {
    /// List the tasks, and name those that cannot be read
    List(Which),
    /// Prove that each task passes with its solution and fails with no action
    Check(Which),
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
    }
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
            error.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default()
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
        let hint = check.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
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
