//! Strict mode's plan trees, shown live while `solve` works.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::progress::Progress;
use crate::agent::Step;
use crate::agent::strict::Tree;
use crate::trial::Event;

/// Of all the trees together, so that they fit a terminal.
const MOST_LINES: usize = 20;

/// One for each racer.
#[derive(Default)]
pub struct Trees(Mutex<BTreeMap<String, Tree>>);

impl Trees {
    pub fn show(&self, progress: &Progress, event: Event) {
        let Event::Step { task, step: Step::Plan(entry) } = event else {
            let has_tree = !self.0.lock().expect("no holder panics").is_empty();
            if !(has_tree && matches!(event, Event::Step { .. })) {
                progress.show(event);
            }
            return;
        };
        let mut trees = self.0.lock().expect("no holder panics");
        let tree = trees.entry(task.to_owned()).or_default();
        let before = tree.lines();
        tree.apply(entry);
        let mut news = tree.lines();
        news.retain(|line| !before.contains(line));
        if let Some((_, racer)) = task.split_once(", ") {
            news.iter_mut().for_each(|line| *line = format!("{racer}: {line}"));
        }
        let room = (MOST_LINES / trees.len()).max(1);
        let around_current = |tree: &Tree| {
            let lines = tree.lines();
            let current = lines.iter().position(|line| line.trim_start().starts_with("[>]")).unwrap_or(0);
            let first = current.saturating_sub(room / 2).min(lines.len().saturating_sub(room));
            lines.into_iter().skip(first).take(room)
        };
        progress.show_under(&Vec::from_iter(trees.values().flat_map(around_current)).join("\n"), &news);
    }
}
