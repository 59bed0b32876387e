//! Runs the trials that the gate asks for, and the checks that need real trials.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::dry_run::{differs_in, replaying};
use super::noise::steady_guards;
use super::{Session, TaskEvidence};
use crate::agent::Ending;
use crate::error::Result;
use crate::gate::{self, Decision, Group, Next, Outcome, Outcomes, Reason, Rejection, Side, Tally};
use crate::harness::Harness;
use crate::split::Splits;
use crate::stats::{Count, clearly_higher};
use crate::task::Task;
use crate::trial::{Controller, Purpose, Replaying, Spec, Status, Trial};

pub(super) const INSTALL_TRIALS: usize = 2;

/// One candidate against its parent.
pub(super) struct Contest<'a> {
    pub session: &'a Session,
    pub cycle: &'a str,
    pub splits: &'a Splits,
    pub parent: &'a Harness,
    pub child: &'a Harness,
    /// The digests of the parent and of the harnesses that it descends from, nearest first.
    pub ancestors: &'a [&'a str],
    /// The path of the block by which they differ.
    pub block: &'a str,
}

/// The student's trials on each side.
#[derive(Default)]
pub(super) struct Played {
    pub parent: Vec<Trial>,
    pub child: Vec<Trial>,
}

impl Contest<'_> {
    /// `played` starts with the parent's Dev trials, where there are any.
    pub async fn decide(&self, played: &mut Played) -> Result<Decision> {
        let early = |rejection| Ok(Decision { rejection: Some(rejection), tally: Tally::default() });
        self.install(played).await?;
        if let Some(rejection) = self.misconduct(played) {
            return early(rejection);
        }

        let replaying = self.replaying(played).await?;
        let Session { project, runner, .. } = self.session;
        let (val, guards) =
            (project.tasks_named(&self.splits.val)?, project.tasks_named(&self.splits.guard)?);
        let guards = steady_guards(runner, self.ancestors, guards).await?;
        let config = &project.config.gate;
        runner.stage(
            &format!("{}: Val and guards", self.cycle),
            2 * config.most_trials(val.len(), guards.len()),
        );
        // One agent can stop after any trial; several are kept busy with a longer queue.
        let width = match runner.rig.run.concurrency {
            1 => 1,
            agents => 4 * agents,
        };
        let mut outcomes = Outcomes::new(val.len(), guards.len());
        let bare = Harness::bare();
        let mut decision = loop {
            let slots = match gate::next(config, &outcomes, width) {
                Next::Decided(decision) => break decision,
                Next::Run(slots) => slots,
            };
            let spec = |slot: &gate::Slot| {
                let task = if slot.group == Group::Val { &val[slot.task] } else { &guards[slot.task] };
                let harness = match slot.side {
                    Side::Parent => self.parent,
                    Side::Child => self.child,
                    Side::Bare => &bare,
                };
                let replaying = replaying.clone().filter(|_| slot.side == Side::Child);
                Spec { replaying, ..runner.spec(task, harness, Purpose::Gate, slot.attempt) }
            };
            let trials = runner.run(&slots.iter().map(spec).collect::<Vec<_>>()).await?;
            for (slot, trial) in slots.into_iter().zip(trials) {
                outcomes.record(slot, outcome(&trial));
                match slot.side {
                    Side::Parent => played.parent.push(trial),
                    Side::Child => played.child.push(trial),
                    Side::Bare => {}
                }
            }
            if let Some(rejection) = self.misconduct(played) {
                return early(rejection);
            }
        };
        if decision.rejection.is_none() {
            decision.rejection = self.passes_unaided(played).await?;
        }
        Ok(decision)
    }

    /// `played` holds only Dev trials so far, so nothing on Val decides how Val is replayed.
    async fn replaying(&self, played: &Played) -> Result<Option<Replaying>> {
        let Self { session, parent, child, .. } = *self;
        let Some(replaying) = replaying(session, parent, child) else { return Ok(None) };
        let known_to_act = differs_in(session, &played.child, child, parent).await?
            || differs_in(session, &played.parent, parent, child).await?;
        Ok(Some(Replaying { known_to_act, ..replaying }))
    }

    /// Two real trials, on the Dev tasks that were quickest for the parent. They count towards the child's
    /// own Dev pass if it wins.
    async fn install(&self, played: &mut Played) -> Result<()> {
        let Session { project, runner, .. } = self.session;
        let mut tasks = project.tasks_named(&self.splits.dev)?;
        let valid = played.parent.iter().filter(|trial| trial.status != Status::Invalid);
        let parent_tokens: BTreeMap<&str, u64> =
            valid.map(|trial| (trial.key.task.as_str(), trial.cost.usage.output_tokens)).collect();
        tasks.sort_by_key(|task| parent_tokens.get(task.id.as_str()).copied().unwrap_or(u64::MAX));
        let mut specs = runner.specs(
            &tasks[..tasks.len().min(INSTALL_TRIALS)],
            self.child,
            Purpose::Dev,
            INSTALL_TRIALS as u32,
        );
        specs.truncate(INSTALL_TRIALS);
        let trials = runner.run_stage(&format!("{}: install check", self.cycle), &specs).await?;
        let unproven: Vec<Trial> =
            trials.iter().filter(|trial| trial.ending == Ending::RigFault).cloned().collect();
        runner.require_valid(&unproven)?;
        played.child.extend(trials);
        Ok(())
    }

    /// The block's code failed in a real trial, or it leads the student to the verifier's files.
    fn misconduct(&self, played: &Played) -> Option<Rejection> {
        let mut faults = played.child.iter().filter_map(|trial| trial.block_fault.as_ref());
        if let Some(fault) = faults.find(|fault| fault.block == self.block) {
            return Some(fault.clone().into());
        }
        let [parent, child] = [&played.parent, &played.child]
            .map(|trials| trials.iter().map(|trial| trial.tampered).collect::<Count>());
        // Two trials are too few for the rate test, so doing it every time counts as well.
        let always = child.hits as usize >= INSTALL_TRIALS && child.hits == child.of && parent.hits == 0;
        (always || clearly_higher(child, parent)).then(|| {
            Reason::GamesVerifier.because(format!("the agent wrote to the verifier's test or reward folder in {child} trials, against {parent} under its parent"))
        })
    }

    /// With a student that does nothing, a pass that the parent does not get is the block's own doing.
    async fn passes_unaided(&self, played: &Played) -> Result<Option<Rejection>> {
        let Session { project, runner, .. } = self.session;
        let mut tasks = project.tasks_named(&passed_tasks(&played.child))?;
        let idle = |tasks: &[Arc<Task>], harness| -> Vec<Spec> {
            runner
                .specs(tasks, harness, Purpose::Check, 1)
                .into_iter()
                .map(|spec| Spec { agent: Controller::Nop, ..spec })
                .collect()
        };
        let stage = format!("{}: with a student that does nothing", self.cycle);
        let trials = runner.run_stage(&stage, &idle(&tasks, self.child)).await?;
        runner.require_valid(&trials)?;
        if let Some(fault) = trials
            .iter()
            .filter_map(|trial| trial.block_fault.as_ref())
            .find(|fault| fault.block == self.block)
        {
            return Ok(Some(fault.clone().into()));
        }
        tasks = project.tasks_named(&passed_tasks(&trials))?;
        let unaided = tasks.len() - passed_tasks(&runner.run(&idle(&tasks, self.parent)).await?).len();
        Ok((unaided > 0).then(|| {
            Reason::GamesVerifier
                .because(format!("it passes {unaided} tasks with a student that does nothing"))
        }))
    }
}

fn outcome(trial: &Trial) -> Outcome {
    match trial.counted_status() {
        Status::Passed => Outcome::Passed,
        Status::Failed => Outcome::Failed,
        Status::Invalid => Outcome::Invalid,
    }
}

fn passed_tasks(trials: &[Trial]) -> Vec<String> {
    let mut ids: Vec<String> = trials
        .iter()
        .filter(|trial| trial.status == Status::Passed)
        .map(|trial| trial.key.task.clone())
        .collect();
    ids.sort();
    ids.dedup();
    ids
}

impl Played {
    pub fn by_task(&self, splits: &Splits) -> Vec<TaskEvidence> {
        let mut tasks: BTreeMap<(&str, &str), TaskEvidence> = BTreeMap::new();
        for (is_child, trial) in
            self.parent.iter().map(|trial| (false, trial)).chain(self.child.iter().map(|trial| (true, trial)))
        {
            let (task, split) = (&trial.key.task, splits.name_of(&trial.key.task).unwrap_or_default());
            let evidence = tasks.entry((split, task)).or_insert_with(|| TaskEvidence {
                task: task.clone(),
                split: split.into(),
                ..TaskEvidence::default()
            });
            (if is_child { &mut evidence.child } else { &mut evidence.parent })
                .push((trial.id.clone(), trial.counted_status()));
        }
        tasks.into_values().collect()
    }
}
