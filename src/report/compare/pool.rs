//! Which tasks a comparison runs on. None of them is ever sealed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cycle::Session;
use crate::error::{Error, Result};
use crate::split::Splits;
use crate::task::{Task, TaskSet};

#[derive(Debug, Clone)]
pub enum Pool {
    /// The splits that may be run, or every task where there are no splits.
    Visible,
    Splits(Vec<String>),
    Subset(String),
    /// Another benchmark.
    Folder(PathBuf),
}

pub(super) struct Chosen {
    pub name: String,
    /// Sorted by id.
    pub tasks: Vec<Arc<Task>>,
    /// By content, so that a copy of a Val task in another benchmark still counts as Val.
    pub splits: HashMap<String, &'static str>,
}

impl Pool {
    pub(super) fn choose(&self, session: &Session) -> Result<Chosen> {
        let Session { project, runner, .. } = session;
        let (seal, lists) = (project.seal()?, Splits::read(&project.splits_dir())?);
        let opened = seal.as_ref().is_some_and(|seal| seal.opening.is_some());
        let in_splits = |wanted: &dyn Fn(&str) -> bool| -> Result<(String, Vec<Arc<Task>>)> {
            let chosen =
                lists.iter().flat_map(Splits::lists).filter(|(name, ids)| wanted(name) && !ids.is_empty());
            let (names, ids): (Vec<&str>, Vec<&[String]>) = chosen.unzip();
            if names.is_empty() {
                return Err(Error::new("those splits hold no task")
                    .hint("`evolve status` shows the splits; `evolve split` makes them"));
            }
            Ok((names.join(", "), project.select(&ids.concat(), None)?))
        };
        let (name, tasks) = match self {
            Self::Visible if lists.is_some() => in_splits(&|name| opened || name != "test")?,
            Self::Visible => {
                session.note_unreadable()?;
                ("every task".to_owned(), project.select(&[], None)?)
            }
            Self::Splits(names) if !opened && names.iter().any(|name| name == "test") => {
                return Err(Error::new("Test has not been opened")
                    .hint("`evolve test open` runs it once; after that it can be compared on"));
            }
            Self::Splits(names) => in_splits(&|name| names.iter().any(|wanted| wanted == name))?,
            Self::Subset(name) => (name.clone(), project.select(&[], Some(name))?),
            Self::Folder(folder) => (folder.display().to_string(), benchmark(session, folder)?),
        };

        let (offered, mut visible) = (tasks.len(), Vec::new());
        for task in tasks {
            let digest = task.digest()?;
            if !seal.as_ref().is_some_and(|seal| seal.hides_any_copy(&task.id, &digest)) {
                visible.push(task);
            }
        }
        if visible.len() < offered {
            runner.note(format!(
                "{} tasks have the name or the content of a sealed Test task, and are left out.",
                offered - visible.len()
            ));
        }
        if visible.is_empty() {
            return Err(Error::new(format!("there is no task to compare on in {name}"))
                .hint("give --tasks a folder of task folders; `evolve tasks list` shows the project's own"));
        }
        let mut splits = HashMap::new();
        for (split, ids) in lists.iter().flat_map(Splits::lists) {
            for task in project.tasks_named(ids)? {
                splits.insert(task.digest()?, split);
            }
        }
        Ok(Chosen { name, tasks: visible, splits })
    }
}

fn benchmark(session: &Session, folder: &Path) -> Result<Vec<Arc<Task>>> {
    if !folder.is_dir() {
        return Err(Error::new(format!("{} is not a folder", folder.display()))
            .hint("give --tasks a folder of tasks, such as one that `evolve tasks import` made"));
    }
    let TaskSet { tasks, broken } = TaskSet::load(folder)?;
    for (id, error) in broken {
        session.runner.note(format!("{id} cannot be read, and is left out: {error}"));
    }
    Ok(tasks)
}
