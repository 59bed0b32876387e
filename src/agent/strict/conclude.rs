//! The end of a run: the best state put back, and an answer that claims only what was verified.

use super::engine::Engine;
use super::log::{Entry, Role};
use super::tree::{Node, ROOT, Status};
use crate::agent::Ending;
use crate::agent::job::Flow;
use crate::format::label;

impl Engine<'_, '_, '_> {
    pub async fn conclude(&mut self, ending: Ending) -> Flow {
        let is_done = self.tree.nodes[ROOT].status == Status::Committed;
        if let Some((_, best)) =
            self.record.best.clone().filter(|(merit, _)| !is_done && *merit > self.merit())
        {
            self.restore(&best).await?;
        }
        self.regressions(|_| true).await?;

        let holds = |node: &Node| node.intent.check.clone().filter(|check| self.record.holds(check));
        let root = &self.tree.nodes[ROOT];
        let whole = holds(root).filter(|_| is_done);
        let mut lines = vec![match (&whole, &root.intent.check) {
            (Some(check), _) if self.oracle.is_some() => format!("Done: {check}."),
            (Some(check), _) => format!("Done, by the student's own check: {check}."),
            (None, None) if ending == Ending::Finished => {
                "Not verified: there is no check of the whole.".into()
            }
            (None, _) => format!("Not done: stopped by {}.", label(&ending).replace('_', " ")),
        }];
        let current = self.tree.next();
        for (id, node) in
            self.tree.nodes.iter().enumerate().skip(1).filter(|(_, node)| node.role != Role::Research)
        {
            let goal = node.intent.goal.lines().next().unwrap_or_default();
            match (holds(node), &node.error) {
                (Some(check), _) if node.status == Status::Committed => {
                    lines.push(format!("Verified: {goal} ({check})"))
                }
                (_, Some(error)) if id == current => {
                    lines.push(format!("Blocked at: {goal}\n{}", error.trim()))
                }
                _ if is_done || node.status == Status::Split => {}
                _ => lines.push(format!("Not verified: {goal}")),
            }
        }
        self.log(Entry::Concluded { verified: whole.is_some(), answer: lines.join("\n") });
        Ok(())
    }
}
