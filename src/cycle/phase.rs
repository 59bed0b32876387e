//! A run of cycles in one phase.

use std::path::{Path, PathBuf};

use super::briefing::{brief, dev_specs, recorded};
use super::dry_run::replaying;
use super::measure::{Contest, INSTALL_TRIALS, Played};
use super::propose::{Proposed, Review, Teacher};
use super::record::mark;
use super::screen::{Candidate, Screen};
use super::{Appetites, Effort, History, Named, Record, Selection, Session, Verdict, holdout, require_sound};
use crate::digest;
use crate::error::{Error, Result};
use crate::format::now;
use crate::gate::{Decision, Tally};
use crate::harness::{Harness, Phase};
use crate::split::{Seal, Splits};
use crate::teacher::{Evidence, Prompts, TaskText};
use crate::trial::{Budget, Cost, Purpose, Trial};

/// Names a run that has not ended, and the number of cycles archived before it.
const UNFINISHED: &str = "unfinished run";
/// Attempts that a candidate typically gets per task, for estimates only.
const TYPICAL_ATTEMPTS: usize = 3;

#[derive(Debug, Clone)]
pub struct Request {
    pub phase: Phase,
    pub cycles: usize,
    /// A file to offer in place of the teacher's proposal.
    pub block: Option<PathBuf>,
    pub selection: Selection,
    /// Whether the parent may be measured again after a change of conditions.
    pub rerun: bool,
}

pub struct PhaseRun<'a> {
    session: &'a Session,
    phase: Phase,
    seal: Seal,
    teacher: Teacher,
    prompts: Prompts,
    screen: Screen<'a>,
    history: History,
    /// The index in the history of the next cycle to report, and of the one after this run's last.
    cycles: std::ops::Range<usize>,
}

impl<'a> PhaseRun<'a> {
    /// Does any missing baseline, split and seal. `program` is an evolve binary, for the install check.
    pub async fn start(session: &'a Session, request: &Request, program: &'a Path) -> Result<Self> {
        let Session { project, runner, .. } = session;
        let Request { phase, cycles, .. } = *request;
        // Whatever can be wrong with the setup is found before any student time is spent.
        let prompts = Prompts::load(&project.prompts_dir(), phase)?;
        let teacher = Teacher::choose(session, phase, request.block.as_deref()).await?;
        let history = History::read(project)?;
        let parent = history.best()?;
        require_sound(&parent).await?;
        runner.note(format!(
            "Phase {phase} from {}. Student: {}. Teacher: {}.",
            parent.name,
            runner.rig.student().await?.profile().name,
            teacher.name()
        ));
        if history.start()?.harness.digest() != Harness::load(&project.harness_dir())?.digest() {
            runner.note("harness/ was edited after it was archived as start, and is not used. Offer a change with --block.");
        }

        if Splits::read(&project.splits_dir())?.is_none() {
            let pool = project.select(&[], request.selection.subset.as_deref())?.len();
            runner.allowance.expect(
                pool * project.config.split.attempts as usize + (cycles + 1) * pool * TYPICAL_ATTEMPTS / 2,
            );
        }
        let seal = holdout::seal(session, Some(&request.selection)).await?;
        check_conditions(session, &seal.splits, &parent, request.rerun).await?;

        let name = format!(
            "{phase} {cycles} {}",
            if let Teacher::File(reply) = &teacher { digest::of(reply) } else { teacher.name() }
        );
        let unfinished =
            runner.ledger.note::<(String, usize)>(UNFINISHED)?.filter(|(unfinished, _)| *unfinished == name);
        let first = unfinished.map_or(history.entries.len(), |(_, first)| first.min(history.entries.len()));
        runner.ledger.set_note(UNFINISHED, Some(&(name, first)))?;
        advise(session, &seal, (first + cycles).saturating_sub(history.entries.len())).await?;

        let screen = Screen {
            phase,
            task_text: TaskText::of(&project.tasks()?.tasks)?,
            agent: runner.rig.run.agent,
            program,
        };
        Ok(Self { session, phase, seal, teacher, prompts, screen, history, cycles: first..first + cycles })
    }

    /// The next cycle's record, or `None` once the run is over. A resumed run first gives those it had finished.
    pub async fn next_cycle(&mut self) -> Result<Option<Record>> {
        let runner = &self.session.runner;
        if let Some(index) = self.cycles.next() {
            if index == self.history.entries.len() {
                let parent = self.history.best()?;
                if self.teacher.has_more(&self.history, &parent.harness) {
                    self.run_cycle(&parent).await?;
                } else {
                    runner.note(format!("The library has no untried block left for phase {}. Set a [teacher] in evolve.toml, or offer your own with --block.", self.phase));
                }
            }
            if let Some(entry) = self.history.entries.get(index) {
                return Ok(Some(entry.record.clone()));
            }
        }
        runner.ledger.set_note::<()>(UNFINISHED, None)?;
        Ok(None)
    }

    async fn run_cycle(&mut self, parent: &Named) -> Result<()> {
        let Session { project, runner, archive, .. } = self.session;
        let (splits, cycle) = (&self.seal.splits, self.history.next_cycle(self.phase));
        let mut dev = dev_specs(project, runner, splits, &parent.harness)?;
        if let Some(entry) = self.history.entry(&parent.name) {
            let earlier = self.history.resolve(&entry.record.parent)?.harness;
            let replaying = replaying(self.session, &earlier, &parent.harness);
            dev.iter_mut().for_each(|spec| spec.replaying = replaying.clone());
        }
        let mut played = Played::default();
        let mut briefing = None;
        if let Teacher::File(_) = self.teacher {
            played.parent = recorded(runner, &dev).await?;
        } else {
            played.parent =
                runner.run_stage(&format!("{cycle}: Dev evidence for {}", parent.name), &dev).await?;
            briefing = Some(
                brief(project, runner, &self.prompts, &self.history, splits, &parent.harness, &played.parent)
                    .await?,
            );
        }

        let Proposed { candidate, mut texts } = self
            .teacher
            .propose(
                self.session,
                &self.screen,
                &self.history,
                (&parent.harness, &played.parent),
                briefing.as_ref(),
            )
            .await?;
        let Candidate { proposal, harness, refusal } = candidate;
        let mut decision = Decision { rejection: refusal, tally: Tally::default() };
        if let (Some(proposal), Some(child), None) = (&proposal, &harness, &decision.rejection) {
            let earlier = self.history.accepted().rev().map(|entry| entry.record.parent_harness.as_str());
            let ancestors = Vec::from_iter([parent.harness.digest()].into_iter().chain(earlier));
            let contest = Contest {
                session: self.session,
                cycle: &cycle,
                splits,
                parent: &parent.harness,
                child,
                ancestors: &ancestors,
                block: &proposal.path,
            };
            decision = contest.decide(&mut played).await?;
            let review = Review {
                proposal,
                mark: mark(decision.rejection.as_ref().map(|rejection| rejection.reason)),
                parent: briefing.as_ref().map(|(evidence, _)| evidence),
                child: &Evidence::from_dev(&played.child, splits, &runner.ledger)?,
            };
            texts.extend(self.teacher.post_mortem(self.session, &self.history, &self.prompts, review).await);
        }

        let Decision { rejection, tally } = decision;
        let record = Record {
            cycle,
            number: self.history.entries.len() + 1,
            phase: self.phase,
            verdict: if rejection.is_none() { Verdict::Accepted } else { Verdict::Rejected },
            reason: rejection.as_ref().map(|rejection| rejection.reason),
            detail: rejection.map_or(
                "it gains on Val, holds the guards and ranks above its parent".to_owned(),
                |rejection| rejection.detail,
            ),
            tally,
            teacher: self.teacher.name(),
            path: proposal.as_ref().map(|proposal| proposal.path.clone()),
            block_digest: proposal.as_ref().map(|proposal| digest::of(&proposal.content)),
            rationale: proposal.map_or_default(|proposal| proposal.rationale),
            harness: harness.as_ref().map(|harness| harness.digest().to_owned()),
            parent: parent.name.clone(),
            parent_harness: parent.harness.digest().to_owned(),
            gate: project.config.gate.clone(),
            test_held_out: self.seal.opening.is_none(),
            trials: played.child.len(),
            student_seconds: played.child.iter().map(Trial::spent).sum::<Cost>().student_seconds(),
            student_seconds_if_live: played
                .child
                .iter()
                .map(|trial| trial.cost)
                .sum::<Cost>()
                .student_seconds(),
            effort: Effort::of(&played.child),
            tokens: Appetites::of(&played),
            finished_at: now(),
        };
        let evidence = played.by_task(splits);
        self.history.pin_start(archive, &parent.harness)?;
        self.history.add(archive, record, harness.as_ref().unwrap_or(&parent.harness), evidence, texts)
    }
}

/// A candidate is only ever paired with trials run under today's conditions. Where that would mean paying
/// for the parent again, the user is told what changed first.
async fn check_conditions(session: &Session, splits: &Splits, parent: &Named, rerun: bool) -> Result<()> {
    let Session { project, runner, .. } = session;
    let mut changes = runner.drift(&project.tasks_named(&splits.dev)?, &parent.harness, Purpose::Dev).await?;
    for ids in [&splits.val, &splits.guard] {
        changes.extend(runner.drift(&project.tasks_named(ids)?, &parent.harness, Purpose::Gate).await?);
    }
    if changes.is_empty() {
        return Ok(());
    }
    let problem = format!(
        "{} was measured under other conditions: {}",
        parent.name,
        Vec::from_iter(changes).join("; ")
    );
    if !rerun {
        return Err(Error::new(format!("{problem}. Such trials are never paired")).hint(format!(
            "put the setting back, or add --rerun to run {} again under today's conditions",
            parent.name
        )));
    }
    runner.note(format!("{problem}. It is run again, and its earlier trials are not paired with new ones."));
    Ok(())
}

/// Says up front what this run can and cannot do.
async fn advise(session: &Session, seal: &Seal, cycles: usize) -> Result<()> {
    let Session { project, runner, .. } = session;
    let Splits { dev, val, guard, .. } = &seal.splits;
    let needed = project.config.gate.smallest_val();
    if val.len() < needed {
        runner.note(format!("No block can be accepted: Val has {} tasks, and this gate needs at least {needed}. Start a project with more tasks.", val.len()));
    }
    if seal.opening.is_some() {
        runner.note("Test has been opened, so it is no longer held out from these cycles.");
    }
    let per_side = (val.len() + guard.len()) * TYPICAL_ATTEMPTS;
    let (per_parent, per_cycle) =
        (dev.len() * project.config.teacher.dev_attempts as usize + per_side, INSTALL_TRIALS + per_side);
    runner.allowance.expect(if cycles == 0 { 0 } else { per_parent + cycles * per_cycle });
    let affordable = match runner.allowance.budget() {
        Some(Budget::Trials(trials)) => Some(trials as usize),
        Some(Budget::Time(time)) => {
            runner.pace(runner.rig.run.agent).await?.map(|pace| (time.as_secs_f64() / pace) as usize)
        }
        None => None,
    };
    if let Some(trials) = affordable.filter(|trials| *trials < per_parent + cycles * per_cycle) {
        let whole = trials.saturating_sub(per_parent) / per_cycle;
        runner.note(format!("The budget buys about {whole} of {cycles} cycles: a new parent takes about {per_parent} trials, and a candidate {per_cycle}."));
    }
    Ok(())
}
