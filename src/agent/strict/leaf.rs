//! One try at one step: a single tool call, then its check.

use std::collections::HashSet;
use std::path::Path;

use serde_json::json;

use super::check::Check;
use super::engine::Engine;
use super::log::{Call, Cause, Entry, Refusal, Role};
use super::workspace::names;
use crate::agent::job::Flow;
use crate::harness::host::wire;
use crate::model::{Assistant, Reply, ToolCall};

/// Texts share a passage when they share this many words in a row.
const PASSAGE_WORDS: usize = 8;
/// Shorter texts, such as settings, are often rightly alike.
const FEWEST_PASSAGES: usize = 40;

impl Engine<'_, '_, '_> {
    /// Commits the step if the call works, its check passes and no earlier check breaks.
    pub async fn try_call(&mut self, id: usize, call: Call) -> Flow {
        if let Some(why) = self.objection(id, &call) {
            self.refuse(id, Refusal::Call, why);
            return Ok(());
        }
        let before = self.record.files.clone();
        let failed = self.act(id, &call).await?;
        if let Some(command) = call.command().filter(|_| !failed) {
            self.learn_recipe(command, &before);
        }
        if let Some(error) = self.broken_build().await?.filter(|_| self.record.files != before) {
            self.restore(&before).await?;
            self.rebuild().await?;
            self.refuse(id, Refusal::BrokeBuild, format!("That broke the build, and was undone. {error}"));
            return Ok(());
        }
        let node = &self.tree.nodes[id];
        let only_looked = matches!(call.tool.as_str(), "read" | "grep" | "find" | "ls");
        let passed = match node.intent.check.clone() {
            _ if node.role == Role::Research => !failed,
            // Its output is then the next try's to use, where a failed check would hide it.
            Some(_) if failed || only_looked && !node.intent.produces.is_empty() => false,
            Some(check) => self.verify(Some(id), &check).await?.is_none(),
            None => !failed,
        };
        if self.keeps_earlier_checks(id).await? && passed {
            self.log(Entry::Committed { node: id });
        }
        Ok(())
    }

    /// Runs the call through the harness's extensions. Says whether it failed.
    async fn act(&mut self, id: usize, call: &Call) -> Flow<bool> {
        self.log(Entry::Acted { node: id, call: call.clone() });
        let turn = self.session.meter.turns;
        let (name, arguments) = (call.tool.clone(), call.arguments.clone());
        let calls = vec![ToolCall { id: format!("step{turn:05}"), name, arguments, fault: None }];
        let results = self.session.run_calls(&calls).await?.results;
        let (output, failed) = (wire::text(&results[0]["content"]), results[0]["isError"] == true);
        let message = wire::assistant(&Reply {
            message: Assistant { calls, ..Assistant::default() },
            ..Reply::default()
        });
        let turn_end =
            wire::boundary(json!({"turnIndex": turn - 1, "message": message, "toolResults": results}));
        let event = self.session.emit("turn_end", turn_end).await?;
        self.session.quiet.extend(event["entries"].as_array().into_iter().flatten().map(wire::custom));

        self.rescan(Cause::Call).await?;
        if call.tool == "revert"
            && !failed
            && let Some(earlier) = self.record.before_call.clone()
        {
            self.restore(&earlier).await?;
        }
        self.log(Entry::Observed { node: id, output, failed });
        Ok(failed)
    }

    async fn broken_build(&mut self) -> Flow<Option<String>> {
        if let Some(error) = self.rebuild().await? {
            return Ok(Some(error));
        }
        let broken = self.regressions(|check| matches!(check, Check::Compiles(_))).await?;
        Ok(broken.first().map(|(check, failure)| format!("`{}`: {failure}", check.command())))
    }

    /// A step may overrule a check of the same command, or of a file that it was meant to move or remove.
    async fn keeps_earlier_checks(&mut self, id: usize) -> Flow<bool> {
        let intent = self.tree.nodes[id].intent.clone();
        let mut kept = true;
        for (check, failure) in self.regressions(|check| Some(check) != intent.check.as_ref()).await? {
            let overruled = intent.check.as_ref().is_some_and(|own| own.command() == check.command())
                || matches!(&check, Check::Exists(path) if names(&intent.goal, path));
            if overruled {
                self.log(Entry::Retired { check });
            } else {
                kept = false;
                self.refuse(
                    id,
                    Refusal::Regression,
                    format!("The earlier check that {check} now fails: {failure}"),
                );
            }
        }
        Ok(kept)
    }

    /// Why the call is not worth running.
    fn objection(&self, id: usize, call: &Call) -> Option<String> {
        let (node, path) = (&self.tree.nodes[id], call.text("path"));
        let workdir = self.session.job.sandbox.workdir();
        let path = path.trim_prefix(workdir).trim_start_matches("./").trim_start_matches('/');
        let quotes_old_text = call.tool == "edit" || call.command().is_some_and(|it| it.contains("sed -i"));
        if let Some(failure) = self.record.known_failure(call) {
            Some(format!("That very call has failed, and nothing has changed since:\n{failure}"))
        } else if node.rewriting.iter().any(|it| it == path) && call.tool != "write" {
            Some(format!("{path} must be written whole, with write."))
        } else if quotes_old_text && self.edits_by_line(node) {
            Some("Quoting keeps failing here, so that call is refused.".into())
        } else {
            self.copied_sibling(path, call.text("content"))
                .map(|it| format!("That mostly copies {it}. Write new text."))
        }
    }

    fn copied_sibling(&self, path: &str, content: &str) -> Option<&String> {
        let passages = |text: &str| -> HashSet<String> {
            Vec::from_iter(text.split_whitespace())
                .windows(PASSAGE_WORDS)
                .map(|words| words.join(" "))
                .collect()
        };
        let own = Some(passages(content)).filter(|own| own.len() >= FEWEST_PASSAGES)?;
        let is_sibling =
            |other: &&String| *other != path && Path::new(other).parent() == Path::new(path).parent();
        self.record.written.iter().filter(is_sibling).find(|other| {
            let text =
                self.record.files.get(*other).and_then(|file| self.workspace.text(file)).unwrap_or_default();
            own.intersection(&passages(text)).count() as f64 > self.settings.copy_share * own.len() as f64
        })
    }
}
