//! The scheduler: depth first through the tree, growing it where a step is too large or gets stuck.

use std::collections::BTreeSet;

use super::ask::Question;
use super::check::Check;
use super::dataflow;
use super::engine::Engine;
use super::log::{Entry, Intent, Refusal, Role};
use super::tree::{ROOT, Status};
use crate::agent::Ending;
use crate::agent::job::Flow;

impl Engine<'_, '_, '_> {
    pub async fn run(mut self) -> Flow<Ending> {
        let ending = match self.walk().await {
            Ok(()) => Ending::Finished,
            Err(outcome) if matches!(outcome.ending, Ending::RigFault | Ending::KilledSandbox) => {
                return Err(outcome);
            }
            Err(outcome) => return self.conclude(outcome.ending).await.and(Err(outcome)),
        };
        self.conclude(ending).await?;
        self.session.shut_down().await?;
        Ok(ending)
    }

    async fn walk(&mut self) -> Flow {
        if let Some(oracle) = self.oracle.clone().filter(|_| self.tree.nodes[ROOT].intent.check.is_none()) {
            self.log(Entry::Checking { node: ROOT, check: oracle.clone(), derived: false });
            // An oracle that passes from the start guards the work, and cannot say when it is done.
            self.verify(Some(ROOT), &oracle).await?;
            self.weigh();
        }
        while !self.tree.nodes[ROOT].is_closed() {
            self.save()?;
            let id = self.tree.next();
            match self.tree.nodes[id].status {
                Status::Split if id == ROOT => self.close_root().await?,
                Status::Split => self.close_branch(id).await?,
                _ if self.must_split(id) => self.plan(id).await?,
                _ => self.work_on(id).await?,
            }
        }
        self.save()
    }

    fn must_split(&self, id: usize) -> bool {
        let node = &self.tree.nodes[id];
        let too_complex =
            self.split_threshold().is_some_and(|most| self.tree.complexity(id) as f64 > most.round());
        id == ROOT || too_complex && node.role == Role::Step && node.depth < self.settings.deepest
    }

    async fn plan(&mut self, id: usize) -> Flow {
        let answer = self.ask(id, Question::Plan).await?.unwrap_or_default();
        if let Some(check) = answer.check.filter(|_| answer.call.is_none()) {
            self.offer_check(id, check, false);
        }
        let (node, settings) = (&self.tree.nodes[id], &self.settings);
        let (fewest, most) = (if id == ROOT { settings.fewest_phases } else { 2 }, settings.most_phases);
        if node.effort.tries >= settings.plan_tries {
            let steps = if answer.steps.is_empty() { halves(&node.intent) } else { answer.steps };
            self.adopt(id, steps, true);
        } else if (fewest..=most).contains(&answer.steps.len()) {
            self.adopt(id, answer.steps, id == ROOT);
        } else if answer.call.is_some() || !answer.steps.is_empty() {
            self.refuse(id, Refusal::Plan, format!("This needs {fewest} to {most} steps."));
        }
        Ok(())
    }

    /// A `lenient` plan loses the inputs that have no source. Any other is refused for them.
    fn adopt(&mut self, parent: usize, mut steps: Vec<Intent>, lenient: bool) {
        let inherited = &self.tree.nodes[parent].intent.consumes;
        let sources = self.record.files.keys().chain(self.tree.producers.keys()).chain(inherited).cloned();
        let unsourced =
            dataflow::repair(&mut steps, BTreeSet::from_iter(sources), self.session.job.sandbox.workdir());
        if !lenient && !unsourced.is_empty() {
            let why = format!("No file and no earlier step gives {}.", unsourced.join(", "));
            return self.refuse(parent, Refusal::Dataflow, why);
        }
        let surplus = steps.split_off(steps.len().min(self.settings.most_phases));
        if let Some(last) = steps.last_mut() {
            for Intent { goal, produces, check, .. } in surplus {
                (last.goal, last.check) = (format!("{}; then {goal}", last.goal), check);
                last.produces.extend(produces);
            }
        }
        self.log(Entry::Planned { parent, role: Role::Step, steps });
    }

    pub(super) async fn work_on(&mut self, id: usize) -> Flow {
        self.derive_again(id).await?;
        let answer = self.ask(id, Question::Act).await?.unwrap_or_default();
        if let Some(check) = answer.check {
            self.offer_check(id, check, false);
        }
        let node = &self.tree.nodes[id];
        let may_grow = node.depth < self.settings.deepest && node.role != Role::Research;
        match (answer.call, answer.research) {
            _ if answer.steps.len() > 1 && may_grow => self.adopt(id, answer.steps, false),
            (_, Some(question)) if may_grow && node.children.is_empty() => {
                self.log(Entry::Planned {
                    parent: id,
                    role: Role::Research,
                    steps: vec![Intent::to(question)],
                });
                return Ok(());
            }
            (Some(call), _) => {
                self.try_call(id, call).await?;
                self.consult_oracle().await?;
            }
            _ if node.error.is_none() => self.refuse(id, Refusal::Plan, "This step needs one tool call."),
            _ => {}
        }
        if self.tree.nodes[id].status == Status::Open {
            self.after_failure(id);
        }
        Ok(())
    }

    fn after_failure(&mut self, id: usize) {
        let (node, settings) = (&self.tree.nodes[id], &self.settings);
        let diverges = |path: &&String| {
            let (failures, rewrites) = self.record.divergence.get(*path).copied().unwrap_or_default();
            let is_text = self.record.files.get(*path).and_then(|file| self.workspace.text(file)).is_some();
            is_text && failures >= settings.rewrite_after && rewrites < settings.rewrites
        };
        let paths = Vec::from_iter(node.changed.iter().filter(diverges).cloned());
        if !paths.is_empty() {
            self.log(Entry::Rewriting { node: id, paths });
        } else if node.effort.tries >= self.tries_allowed(id) {
            self.give_up(id);
        }
    }

    /// A step grows one fix. When that gets stuck too, the walk goes on, and the checks that it broke are retired.
    fn give_up(&mut self, id: usize) {
        self.log(Entry::Stuck { node: id });
        let node = &self.tree.nodes[id];
        match (node.role, node.parent) {
            (Role::Step, Some(parent)) => self.grow_fix(parent, id),
            _ => {
                let broken = self
                    .record
                    .suite
                    .iter()
                    .filter(|(check, holds)| !holds && self.oracle.as_ref() != Some(check));
                for (check, _) in Vec::from_iter(broken.cloned()) {
                    self.log(Entry::Retired { check });
                }
            }
        }
    }

    fn grow_fix(&mut self, parent: usize, of: usize) {
        let intent = &self.tree.nodes[of].intent;
        let goal = self.settings.fix.replace("{goal}", if of == ROOT { "the task" } else { &intent.goal });
        self.log(Entry::Planned { parent, role: Role::Fix, steps: vec![Intent { goal, ..intent.clone() }] });
    }

    async fn close_branch(&mut self, id: usize) -> Flow {
        let node = &self.tree.nodes[id];
        let passed = match node.intent.check.clone() {
            Some(check) => self.verify(Some(id), &check).await?.is_none(),
            None => {
                node.children.last().is_some_and(|&last| self.tree.nodes[last].status == Status::Committed)
            }
        };
        if passed {
            self.log(Entry::Committed { node: id })
        } else {
            self.give_up(id)
        }
        Ok(())
    }

    /// The root grows fixes for as long as the budget lasts.
    async fn close_root(&mut self) -> Flow {
        for _ in 0..self.settings.plan_tries {
            if self.tree.nodes[ROOT].intent.check.is_none() {
                self.derive(ROOT).await?;
            }
        }
        let Some(check) = self.tree.nodes[ROOT].intent.check.clone() else {
            self.log(Entry::Stuck { node: ROOT });
            return Ok(());
        };
        match self.verify(Some(ROOT), &check).await? {
            None => self.log(Entry::Committed { node: ROOT }),
            Some(_) => self.grow_fix(ROOT, ROOT),
        }
        Ok(())
    }

    /// Grades the work after each call, and ends the run as soon as a failing oracle passes.
    async fn consult_oracle(&mut self) -> Flow {
        if let Some(oracle) = self.oracle.clone().filter(|_| self.record.first_check_failed == Some(true))
            && self.verify(None, &oracle).await?.is_none()
        {
            self.log(Entry::Verified { node: Some(ROOT), check: oracle, failure: None, score: None });
            self.log(Entry::Committed { node: ROOT });
        }
        self.weigh();
        Ok(())
    }

    /// A check that fails in the same way whatever the files say is likely to be wrong itself.
    async fn derive_again(&mut self, id: usize) -> Flow {
        let check =
            self.tree.nodes[id].intent.check.clone().filter(|check| self.oracle.as_ref() != Some(check));
        if let Some(old) =
            check.filter(|check| self.record.identical_failures(check) >= self.settings.derive_after)
        {
            self.log(Entry::Checking { node: id, check: old, derived: true });
            self.derive(id).await?;
        }
        Ok(())
    }

    async fn derive(&mut self, id: usize) -> Flow {
        let answer = self.ask(id, Question::Derive).await?.unwrap_or_default();
        let as_command =
            answer.call.as_ref().and_then(|call| call.command()).map(|it| Check::Runs(it.to_owned()));
        if let Some(check) = answer.check.or(as_command).filter(|check| check.rank() > 0) {
            self.offer_check(id, check, true);
        }
        Ok(())
    }

    /// The oracle never changes. Any other check may, but not to a lower rank, nor to the output that was got.
    fn offer_check(&mut self, id: usize, check: Check, derived: bool) {
        match self.tree.nodes[id].intent.check.clone() {
            Some(old) if old == check => {}
            Some(old)
                if self.oracle.as_ref() == Some(&old)
                    || check.rank() < old.rank()
                    || !derived && check.expects_otherwise(&old) =>
            {
                self.refuse(
                    id,
                    Refusal::WeakerCheck,
                    format!("A check that {check} cannot replace the check that {old}."),
                );
            }
            _ => self.log(Entry::Checking { node: id, check, derived }),
        }
    }
}

/// The split of last resort: the same goal, on half of the inputs at a time.
fn halves(intent: &Intent) -> Vec<Intent> {
    if intent.consumes.len() < 2 {
        return vec![intent.clone()];
    }
    let half = |consumes: &[String]| Intent {
        consumes: consumes.to_vec(),
        ..Intent::to(format!("{}, as far as it concerns {}", intent.goal, consumes.join(", ")))
    };
    intent.consumes.chunks(intent.consumes.len().div_ceil(2)).map(half).collect()
}
