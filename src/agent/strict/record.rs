//! What is known about the files and the checks, projected from the log.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::check::Check;
use super::log::{Call, Cause, Changes, Entry, Files, Recipe};
use crate::digest::Hasher;

#[derive(Debug, Default)]
pub struct Record {
    pub files: Files,
    /// The files before the last call that changed any.
    pub before_call: Option<Files>,
    pub best: Option<((f64, usize), Files)>,
    /// Files that a call has written.
    pub written: BTreeSet<String>,
    /// Files that a check or a rebuild left behind.
    pub byproducts: BTreeSet<String>,
    pub recipes: Vec<Recipe>,
    /// Checks that have passed, and whether each is known to pass on the files as they are.
    pub suite: Vec<(Check, bool)>,
    /// The oracle's last score.
    pub score: Option<f64>,
    /// With an oracle, whether it failed before any work.
    pub first_check_failed: Option<bool>,
    /// Failed changes in a row, and rewrites, by file.
    pub divergence: BTreeMap<String, (u32, u32)>,
    last_changed: Vec<String>,
    last_call: Option<Call>,
    /// A command can also change what is outside the working directory.
    commands: BTreeSet<String>,
    digest: String,
    failures: HashMap<(String, String), String>,
    /// Each check's latest failure, and the states of the files in which it came out just so.
    repeats: HashMap<Check, (String, BTreeSet<String>)>,
}

impl Record {
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Acted { call, .. } => {
                (self.last_call, self.last_changed) = (Some(call.clone()), Vec::new())
            }
            Entry::Observed { output, failed, .. } => match self.last_call.take() {
                Some(call) if *failed => drop(self.failures.insert(self.key(&call), output.clone())),
                Some(call) => self.commands.extend(call.command().map(str::to_owned)),
                None => {}
            },
            Entry::Changed { cause, changes } => self.change(*cause, changes),
            Entry::Made { recipe } => {
                self.forget_recipes(|path| recipe.products.contains(path));
                self.recipes.push(recipe.clone());
            }
            Entry::Verified { node, check, failure, score } => {
                self.score = score.or(self.score);
                self.first_check_failed.get_or_insert(failure.is_some());
                self.verified(node.is_some(), check, failure.as_ref());
            }
            Entry::Checking { derived: true, .. } => self.repeats.clear(),
            Entry::Retired { check } => self.suite.retain(|(kept, _)| kept != check),
            Entry::Rewriting { paths, .. } => {
                for path in paths {
                    let (failures, rewrites) = self.divergence.entry(path.clone()).or_default();
                    (*failures, *rewrites) = (0, *rewrites + 1);
                }
            }
            Entry::Best { merit } => self.best = Some((*merit, self.files.clone())),
            _ => {}
        }
    }

    fn change(&mut self, cause: Cause, changes: &Changes) {
        if cause == Cause::Call {
            self.before_call = Some(self.files.clone());
            self.last_changed = changes.keys().cloned().collect();
            self.written.extend(changes.keys().cloned());
            self.byproducts.retain(|path| !changes.contains_key(path));
            self.forget_recipes(|path| changes.contains_key(path));
        }
        if cause != Cause::Check {
            self.suite.iter_mut().for_each(|(_, holds)| *holds = false);
        }
        for (path, file) in changes {
            let old = match file {
                Some(file) => self.files.insert(path.clone(), file.clone()),
                None => self.files.remove(path),
            };
            self.byproducts.extend((cause == Cause::Check && old.is_none()).then(|| path.clone()));
        }
        let mut hasher = Hasher::default();
        for (path, file) in &self.files {
            hasher.add(path).add(&file.id).add(file.mode.to_le_bytes());
        }
        self.digest = hasher.finish();
    }

    fn forget_recipes(&mut self, of: impl Fn(&String) -> bool) {
        self.recipes.iter_mut().for_each(|recipe| recipe.products.retain(|path| !of(path)));
        self.recipes.retain(|recipe| !recipe.products.is_empty());
    }

    fn verified(&mut self, is_own: bool, check: &Check, failure: Option<&String>) {
        match self.suite.iter_mut().find(|(kept, _)| kept == check) {
            Some((_, holds)) => *holds = failure.is_none(),
            None if is_own && failure.is_none() => self.suite.push((check.clone(), true)),
            None => {}
        }
        for path in self.last_changed.drain(..).filter(|_| is_own) {
            let (failures, _) = self.divergence.entry(path).or_default();
            *failures = if failure.is_some() { *failures + 1 } else { 0 };
        }
        let Some(failure) = failure else { return drop(self.repeats.remove(check)) };
        self.failures.insert(self.key(check), failure.clone());
        let (latest, states) = self.repeats.entry(check.clone()).or_default();
        if latest != failure {
            (*latest, *states) = (failure.clone(), BTreeSet::new());
        }
        states.insert(self.digest.clone());
    }

    fn key(&self, what: &impl ToString) -> (String, String) {
        (format!("{} {}", self.digest, self.commands.len()), what.to_string())
    }

    /// How a call or a check failed, if nothing has changed since.
    pub fn known_failure(&self, what: &impl ToString) -> Option<&String> {
        self.failures.get(&self.key(what))
    }

    /// In how many states of the files the check has failed in one and the same way.
    pub fn identical_failures(&self, check: &Check) -> usize {
        self.repeats.get(check).map_or(0, |(_, states)| states.len())
    }

    pub fn holds(&self, check: &Check) -> bool {
        self.suite.iter().any(|(kept, holds)| kept == check && *holds)
    }

    /// Whether the file is someone's work, and not the output of a command that can make it again.
    pub fn is_source(&self, path: &String) -> bool {
        !self.byproducts.contains(path) && !self.recipes.iter().any(|recipe| recipe.products.contains(path))
    }

    /// A recipe whose products are there, but were made from other inputs than today's.
    pub fn is_stale(&self, recipe: &Recipe) -> bool {
        recipe.products.iter().any(|path| self.files.contains_key(path))
            && recipe.inputs.iter().any(|(path, id)| self.files.get(path).is_some_and(|file| file.id != *id))
    }
}
