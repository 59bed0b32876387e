//! A folder whose children are tasks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Task;
use crate::error::{Context, Error, Result};

#[derive(Debug, Clone, Default)]
pub struct TaskSet {
    /// Sorted by id.
    pub tasks: Vec<Arc<Task>>,
    /// The ids of tasks that cannot be read, and why.
    pub broken: Vec<(String, Error)>,
}

impl TaskSet {
    /// A task's own folder counts as a set of one.
    pub fn load(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        let folders = task_folders(dir)
            .context(format_args!("cannot read the tasks in {}", dir.display()))
            .hint("set `tasks` in evolve.toml to a folder of tasks, or run `evolve init`")?;
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let loaded: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = folders
                .chunks(folders.len().div_ceil(threads).max(64))
                .map(|chunk| scope.spawn(|| chunk.iter().map(|dir| Task::load(dir)).collect::<Vec<_>>()))
                .collect();
            workers.into_iter().flat_map(|worker| worker.join().expect("loading does not panic")).collect()
        });
        let mut set = Self::default();
        for (folder, task) in folders.iter().zip(loaded) {
            match task {
                Ok(task) => set.tasks.push(Arc::new(task)),
                Err(error) => {
                    set.broken.push((folder.file_name().unwrap_or_default().to_string_lossy().into(), error));
                }
            }
        }
        Ok(set)
    }

    pub fn get(&self, id: &str) -> Result<Arc<Task>> {
        if let Ok(index) = self.tasks.binary_search_by(|task| task.id.as_str().cmp(id)) {
            return Ok(self.tasks[index].clone());
        }
        if let Some((_, error)) = self.broken.iter().find(|(broken, _)| broken == id) {
            return Err(error.clone()).context(format_args!("the task {id} is broken"));
        }
        let likeness = self.tasks.iter().map(|task| (strsim::jaro_winkler(id, &task.id), &task.id));
        let hint = match likeness.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((likeness, near)) if likeness > 0.8 => format!("did you mean {near}?"),
            _ => "`evolve tasks list` shows them all".to_owned(),
        };
        Err(Error::new(format!("there is no task {id}")).hint(hint))
    }
}

/// Folders with no sign of a task, such as shared scripts, are passed over.
pub(super) fn task_folders(dir: &Path) -> std::io::Result<Vec<PathBuf>> {
    let has_any = |dir: &Path, names: &[&str]| names.iter().any(|name| dir.join(name).exists());
    if has_any(dir, &["task.toml", "task.md"]) {
        return Ok(vec![dir.canonicalize()?]);
    }
    let mut names =
        dir.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>()?;
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort();
    let folders = names.iter().map(|name| dir.join(name));
    Ok(folders
        .filter(|folder| has_any(folder, &["task.toml", "task.md", "instruction.md", "tests/test.sh"]))
        .collect())
}
