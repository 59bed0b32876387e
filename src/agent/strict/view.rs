//! All that the model is shown for one step. There is no transcript in it.

use std::collections::BTreeSet;

use super::ask::Question;
use super::engine::Engine;
use super::log::{FileKind, Role};
use super::tree::{Node, ROOT};
use super::workspace::{is_visible, names};

const LISTED_PATHS: usize = 60;
/// Of the view, for any one output.
const OUTPUT_SHARE: usize = 4;

impl Engine<'_, '_, '_> {
    /// What several steps share comes first, so that the server can reuse its cache of it.
    pub fn view(&self, id: usize, question: Question, advice: &[String]) -> String {
        let (settings, node) = (&self.settings, &self.tree.nodes[id]);
        let mut parts = vec![format!("Task: {}", self.tree.nodes[ROOT].intent.goal.trim()), self.listing()];
        parts.extend(self.contents(id));
        parts.extend(self.findings(id));
        if id != ROOT && node.intent.goal != self.tree.nodes[ROOT].intent.goal {
            parts.push(format!("Step: {}", node.intent.goal));
        }
        let assumptions = node.intent.assumptions.join("; ");
        parts.extend((!assumptions.is_empty()).then(|| format!("Assumed: {assumptions}")));
        parts.extend(node.intent.check.as_ref().map(|check| format!("It is done when {check}.")));
        if let Some(error) = &node.error {
            parts.extend(
                node.call.as_ref().map(|call| format!("The last call:\n{}", self.clip(&call.to_string()))),
            );
            parts.push(format!("What went wrong:\n{}", self.clip(error)));
        }
        parts.extend(advice.iter().cloned());
        if !node.rewriting.is_empty() {
            parts.push(settings.rewrite.replace("{files}", &node.rewriting.join(", ")));
        } else if self.edits_by_line(node) {
            parts.push(settings.edit_by_line.clone());
        }
        let fewest = if id == ROOT { settings.fewest_phases } else { 2 };
        parts.push(match question {
            Question::Plan => settings
                .plan
                .replace("{fewest}", &fewest.to_string())
                .replace("{most}", &settings.most_phases.to_string()),
            Question::Act if node.error.is_some() => settings.correct.clone(),
            Question::Act => settings.act.clone(),
            Question::Derive => settings.derive.clone(),
        });
        parts.join("\n\n")
    }

    pub fn edits_by_line(&self, node: &Node) -> bool {
        node.effort.quoting_errors >= self.settings.quoting_errors
    }

    fn view_bytes(&self) -> usize {
        let window = self.session.job.model.profile().context_window;
        window.map_or(usize::MAX, |tokens| tokens as usize / 2).min(self.settings.view_bytes)
    }

    /// The end, where an error usually is.
    fn clip<'t>(&self, text: &'t str) -> &'t str {
        text[text.ceil_char_boundary(text.len().saturating_sub(self.view_bytes() / OUTPUT_SHARE))..].trim()
    }

    fn listing(&self) -> String {
        let mut paths = Vec::from_iter(self.record.files.iter().filter(|(path, _)| is_visible(path)));
        paths.sort_by_key(|(path, _)| path.matches('/').count());
        let more = paths.split_off(paths.len().min(LISTED_PATHS)).len();
        paths.sort_by_key(|(path, _)| *path);
        let lines = paths
            .iter()
            .map(|(path, file)| format!("\n{path}{}", if file.kind == FileKind::Folder { "/" } else { "" }));
        let end = match (paths.len(), more) {
            (0, _) => " none".to_owned(),
            (_, 0) => String::new(),
            (_, more) => format!("\nand {more} more"),
        };
        format!("Files:{}{end}", String::from_iter(lines))
    }

    /// The files that the step consumes or changed, and then those that it, its error or the task names.
    fn contents(&self, id: usize) -> Vec<String> {
        let (node, (consumed, _)) = (&self.tree.nodes[id], self.tree.closure(id));
        let texts = [
            &node.intent.goal,
            node.error.as_deref().unwrap_or_default(),
            &self.tree.nodes[ROOT].intent.goal,
        ];
        let rank = |path: &String| match consumed.contains(path.as_str()) || node.changed.contains(path) {
            true => Some(0),
            false => texts.iter().position(|text| names(text, path)).map(|place| place + 1),
        };
        let shown =
            self.record.files.iter().filter(|(path, _)| is_visible(path) && !node.rewriting.contains(path));
        let ranked = shown.filter_map(|(path, file)| Some((rank(path)?, path, self.workspace.text(file)?)));
        let (mut room, mut parts) = (self.view_bytes(), Vec::new());
        for (_, path, text) in BTreeSet::from_iter(ranked) {
            let kept = &text[..text.floor_char_boundary(room)];
            let line = |(number, line): (u32, &str)| match self.edits_by_line(node) {
                true => format!("\n{number}: {line}"),
                false => format!("\n{line}"),
            };
            let cut = if kept.len() < text.len() { " (its start)" } else { "" };
            parts.push(format!(
                "{path}{cut}:\n```{}\n```",
                String::from_iter((1..).zip(kept.lines()).map(line))
            ));
            room = room.saturating_sub(kept.len() + path.len());
            if room == 0 {
                break;
            }
        }
        parts
    }

    /// The inputs that are not files, what research has found, and the last output.
    fn findings(&self, id: usize) -> Vec<String> {
        let (tree, (consumed, _)) = (&self.tree, self.tree.closure(id));
        let notes = consumed.into_iter().filter(|name| !self.record.files.contains_key(*name));
        let mut sources = Vec::from_iter(notes.filter_map(|name| Some((name, *tree.producers.get(name)?))));
        let research =
            tree.nodes[id].children.iter().filter(|&&child| tree.nodes[child].role == Role::Research);
        sources.extend(research.map(|&child| (tree.nodes[child].intent.goal.as_str(), child)));
        if tree.nodes[id].error.is_none() && sources.iter().all(|&(_, node)| node != tree.acting) {
            sources.push(("The last output", tree.acting));
        }
        let outputs = sources.into_iter().map(|(name, node)| (name, self.clip(&tree.nodes[node].output)));
        let mut room = self.view_bytes();
        let fitting = outputs
            .filter(|(_, output)| !output.is_empty() && *output != "(no output)")
            .take_while(|(_, output)| {
                room = room.saturating_sub(output.len());
                room > 0
            });
        fitting.map(|(name, output)| format!("{name}:\n{output}")).collect()
    }
}
