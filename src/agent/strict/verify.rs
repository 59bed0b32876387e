//! Runs checks on fresh products, and keeps those that have passed passing.

use std::time::Instant;

use super::check::{self, Check};
use super::engine::Engine;
use super::log::{Cause, Changes, Entry, File, FileKind, Files, Recipe};
use super::workspace::{is_visible, names};
use crate::agent::job::{Flow, stop};
use crate::sandbox::{Command, Output};

const KEPT_OUTPUT_BYTES: usize = 16 << 10;

impl Engine<'_, '_, '_> {
    /// Returns what is wrong. A failure on unchanged files is not run again.
    pub async fn verify(&mut self, node: Option<usize>, check: &Check) -> Flow<Option<String>> {
        let (mut failure, mut score) = (self.record.known_failure(check).cloned(), None);
        if failure.is_none() {
            let (before, command) = (self.record.files.clone(), check.command());
            let (output, _) = self.run_aside(&command).await?;
            failure = check.failure(&output);
            score = check::score(&output).filter(|_| self.oracle.as_ref() == Some(check));
            if failure.is_none() {
                self.learn_recipe(&command, &before);
            }
        }
        self.log(Entry::Verified { node, check: check.clone(), failure: failure.clone(), score });
        Ok(failure)
    }

    /// Runs a check or a rebuild. What it does to the sources is undone, and the flag says that it did something.
    async fn run_aside(&mut self, script: &str) -> Flow<(Output, bool)> {
        let (started, timeout) = (Instant::now(), self.session.meter.tool_time(None));
        let command = Command { timeout, keep_bytes: KEPT_OUTPUT_BYTES, ..Command::new(script) };
        let output = self.session.job.sandbox.exec(command).await.map_err(stop)?;
        self.session.meter.charge(started.elapsed());
        let is_source = |(path, file): &(&String, &File)| {
            is_visible(path) && file.kind != FileKind::Binary && self.record.is_source(path)
        };
        let sources = self.record.files.iter().filter(is_source);
        let mut undo: Changes = sources.map(|(path, file)| (path.clone(), Some(file.clone()))).collect();
        let changes = self.rescan(Cause::Check).await?;
        undo.retain(|path, _| changes.contains_key(path));
        self.put(&undo, Cause::Check).await?;
        Ok((output, !undo.is_empty()))
    }

    /// Notes how a command that succeeded made its new files. A copy is no product: it may be a backup.
    pub fn learn_recipe(&mut self, command: &str, before: &Files) {
        let now = &self.record.files;
        let is_product = |(path, file): &(&String, &File)| {
            let is_new = before.get(*path).is_none_or(|old| old != *file && file.kind == FileKind::Binary);
            is_new
                && is_visible(path)
                && file.kind != FileKind::Folder
                && before.values().all(|old| old.id != file.id)
        };
        let products = Vec::from_iter(now.iter().filter(is_product));
        // A program may be built from files that no command names, such as headers.
        let has_program = products.iter().any(|(_, file)| file.is_program());
        let is_input = |(path, file): &(&String, &File)| {
            let is_source = file.kind == FileKind::Text && self.record.is_source(path);
            let was_read = before.get(*path) == Some(*file) && names(command, path);
            is_visible(path) && file.kind != FileKind::Folder && (was_read || has_program && is_source)
        };
        let inputs: std::collections::BTreeMap<_, _> =
            now.iter().filter(is_input).map(|(path, file)| (path.clone(), file.id.clone())).collect();
        let products = Vec::from_iter(
            products.into_iter().map(|(path, _)| path.clone()).filter(|it| !inputs.contains_key(it)),
        );
        let removed_files = before.keys().any(|path| is_visible(path) && !now.contains_key(path));
        if !products.is_empty() && !inputs.is_empty() && !removed_files {
            self.log(Entry::Made { recipe: Recipe { command: command.to_owned(), products, inputs } });
        }
    }

    /// Builds each stale product again, oldest first. Returns the error of a build that no longer works.
    pub async fn rebuild(&mut self) -> Flow<Option<String>> {
        for recipe in self.record.recipes.clone() {
            if !self.record.is_stale(&recipe) || !recipe.products.iter().any(|path| self.is_relied_on(path)) {
                continue;
            }
            let removal: Changes = recipe.products.iter().map(|path| (path.clone(), None)).collect();
            self.put(&removal, Cause::Check).await?;
            let (output, wrote_sources) = self.run_aside(&recipe.command).await?;
            if wrote_sources {
                // It built from its own copy of the sources, so the product is better gone.
                self.put(&removal, Cause::Check).await?;
                continue;
            }
            let build = Check::Compiles(recipe.command.clone());
            if let Some(failure) = build.failure(&output) {
                return Ok(Some(format!("`{}`: {failure}", recipe.command)));
            }
            let current = |path: String| Some((path.clone(), self.record.files.get(&path)?.id.clone()));
            let inputs = recipe.inputs.into_keys().filter_map(current).collect();
            self.log(Entry::Made { recipe: Recipe { inputs, ..recipe } });
        }
        Ok(None)
    }

    /// A product that nothing runs, reads or builds on may be a record of how things were.
    fn is_relied_on(&self, product: &String) -> bool {
        let checks = self.tree.nodes.iter().filter_map(|node| node.intent.check.as_ref());
        self.record.files.get(product).is_some_and(File::is_program)
            || self.record.recipes.iter().any(|recipe| recipe.inputs.contains_key(product))
            || checks.into_iter().any(|it| !matches!(it, Check::Exists(_)) && names(&it.command(), product))
    }

    /// Runs the checks that have passed before, where the files have changed since. Returns those that now fail.
    pub async fn regressions(&mut self, wanted: impl Fn(&Check) -> bool) -> Flow<Vec<(Check, String)>> {
        let mut broken = Vec::new();
        for (check, holds) in self.record.suite.clone() {
            if !holds
                && wanted(&check)
                && let Some(failure) = self.verify(None, &check).await?
            {
                broken.push((check, failure));
            }
        }
        Ok(broken)
    }

    /// Keeps the present files if none so far were better: by the oracle's score, then by the checks that hold.
    pub fn weigh(&mut self) {
        let merit = self.merit();
        if self.record.best.as_ref().is_none_or(|(best, _)| merit >= *best) {
            self.log(Entry::Best { merit });
        }
    }

    pub fn merit(&self) -> (f64, usize) {
        (self.record.score.unwrap_or(f64::MIN), self.record.suite.iter().filter(|(_, holds)| *holds).count())
    }
}
