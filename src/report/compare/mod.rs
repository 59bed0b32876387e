//! Paired comparisons. Every side runs live and for this comparison alone, interleaved with the others.

mod matched;
mod pool;
mod result;

use std::path::Path;

pub use matched::Tokens;
pub use pool::Pool;
pub use result::{BlockEffect, Compared, Kind, Side};

use self::pool::Chosen;
use self::result::{SplitResult, TaskResult};
use super::Bias;
use crate::cycle::{
    Arm, History, Named, Paired, REPORTED_K, Session, Trials, keep_noise_floor, require_sound,
};
use crate::digest::Hasher;
use crate::error::{Error, Result};
use crate::format::{label, now};
use crate::harness::Harness;
use crate::stats::{Comparison, mcnemar};
use crate::trial::{Conditions, Controller, Lane, Purpose, Trial};

#[derive(Debug, Clone)]
pub struct Comparing {
    pub design: Design,
    pub pool: Pool,
    pub attempts: u32,
}

#[derive(Debug, Clone)]
pub enum Design {
    /// With `matched`, the first side is retried until it has spent the second's tokens.
    Pair { harnesses: [String; 2], agents: [Entrant; 2], matched: Option<Tokens> },
    /// The harness against itself without each of its blocks in turn.
    LeaveOut { harness: String, agent: Entrant },
}

/// An agent, alone or as a race that shares one trial's budget.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entrant {
    pub controller: Controller,
    pub racers: u32,
}

impl std::fmt::Display for Entrant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.racers {
            1 => f.write_str(&label(&self.controller)),
            racers => write!(f, "{}, race of {racers}", label(&self.controller)),
        }
    }
}

/// The sides of a comparison. Each is set against the last.
struct Field<'a> {
    session: &'a Session,
    request: &'a Comparing,
    history: History,
    chosen: Chosen,
    kind: Kind,
    names: Vec<String>,
    arms: Vec<Arm>,
}

/// Runs what the ledger lacks, and keeps the results for the report: one, or one for each block left out.
pub async fn compare(session: &Session, request: &Comparing) -> Result<Vec<Compared>> {
    let Session { project, runner, .. } = session;
    let history = History::read(project)?;
    let (kind, sides) = sides(&history, &request.design)?;
    for (named, agent) in &sides {
        if !agent.controller.uses_student() {
            return Err(Error::new(format!("the agent {agent} uses no student"))
                .hint("`evolve run --agent` runs it; compare agents such as native and pi"));
        }
        require_sound(named).await?;
    }
    let (names, arms) = (sides.iter().map(|(named, _)| named.name.clone()).collect(), arms(sides));
    let field = Field { session, request, history, chosen: request.pool.choose(session)?, kind, names, arms };

    let specs = Arm::interleave(&field.arms, runner, &field.chosen.tasks, request.attempts);
    let trials = runner.run_stage(&format!("comparing on {}", field.chosen.name), &specs).await?;
    let mut results = Vec::new();
    for side in 0..field.arms.len() - 1 {
        results.push(field.judge(side, &trials).await?);
    }
    if kind == Kind::NoiseFloor {
        keep_noise_floor(&runner.ledger, &trials)?;
    }
    Compared::keep(&runner.ledger, &results)?;
    Ok(results)
}

fn sides(history: &History, design: &Design) -> Result<(Kind, Vec<(Named, Entrant)>)> {
    match design {
        Design::Pair { harnesses, agents, matched } => {
            let mut sides = Vec::new();
            for (name, &agent) in harnesses.iter().zip(agents) {
                let mut named = history.resolve(name)?;
                if agents[0] != agents[1] {
                    named.name = format!("{} ({agent})", named.name);
                }
                sides.push((named, agent));
            }
            let kind = match matched {
                Some(_) => Kind::MatchedBudget,
                None if sides[0].0.harness == sides[1].0.harness && agents[0] == agents[1] => {
                    Kind::NoiseFloor
                }
                None => Kind::Pair,
            };
            match kind {
                Kind::MatchedBudget => sides[0].0.name += " retried",
                Kind::NoiseFloor => sides[1].0.name += " again",
                _ => {}
            }
            Ok((kind, sides))
        }
        Design::LeaveOut { harness, agent } => {
            let whole = history.resolve(harness)?;
            let without = |block: &String| {
                let mut files = whole.harness.files().clone();
                files.remove(block);
                let name = format!("without {}", Path::new(block).file_name().unwrap_or_default().display());
                Ok((Named { name, harness: Harness::from_files(files)? }, *agent))
            };
            let mut sides = whole.harness.blocks().iter().map(without).collect::<Result<Vec<_>>>()?;
            if sides.is_empty() {
                return Err(Error::new(format!("{} has no block to leave out", whole.name))
                    .hint("name a harness with blocks, such as best"));
            }
            sides.push((whole, *agent));
            Ok((Kind::LeaveOut, sides))
        }
    }
}

/// The same sides always get the same lanes, so a command that is run again finds its trials.
fn arms(sides: Vec<(Named, Entrant)>) -> Vec<Arm> {
    let mut hasher = Hasher::default();
    for (named, agent) in &sides {
        hasher.add(named.harness.digest()).add(agent.to_string());
    }
    let comparison = u32::from_str_radix(&hasher.finish()[..8], 16).expect("a digest is hexadecimal");
    let arm = |(side, (named, agent)): (u32, (Named, Entrant))| Arm {
        harness: named.harness,
        agent: agent.controller,
        racers: agent.racers,
        purpose: Purpose::Compare(Lane { comparison, side }),
    };
    (0..).zip(sides).map(arm).collect()
}

impl Field<'_> {
    async fn judge(&self, side: usize, trials: &[Trial]) -> Result<Compared> {
        let (runner, last) = (&self.session.runner, self.arms.len() - 1);
        let [first_tries, after] = [side, last].map(|side| self.arms[side].own(trials));
        let (mut spent, mut before, mut matched) = (first_tries.clone(), first_tries.clone(), None);
        let retried;
        if let Design::Pair { matched: Some(tokens), .. } = self.request.design {
            retried = matched::retry(runner, &self.arms[side], &self.chosen, &before, &after, tokens).await?;
            (spent, before) = (retried.tries.iter().flatten().collect(), retried.last_tries());
            matched = Some(retried.summary);
        }
        let paired = Paired::of(&before, &after, Trial::passed);
        let Some(result) = paired.comparison() else {
            runner.require_valid(&Vec::from_iter(before.into_iter().chain(after).cloned()))?;
            unreachable!("where no pair is valid, some trial is invalid");
        };
        let conditions = [&first_tries, &after].into_iter().flatten();
        let conditions = conditions.map(|trial| runner.ledger.conditions(&trial.key.conditions));
        let tasks = self.task_results(&paired)?;
        let mut id = Hasher::default();
        id.add(label(&self.arms[side].purpose)).add(matched.map_or(String::new(), |it| label(&it.tokens)));
        for trial in after.iter().filter(|trial| trial.key.attempt == 1) {
            id.add(&trial.key.task_digest).add(&trial.key.conditions);
        }
        Ok(Compared {
            id: id.finish(),
            kind: self.kind,
            before: self.side(side, &spent),
            after: self.side(last, &after),
            on: self.chosen.name.clone(),
            attempts: self.request.attempts,
            p_worse: mcnemar(result.broken, result.fixed),
            result,
            dropped: paired.dropped,
            splits: self.split_results(side, &tasks),
            tasks,
            blocks: BlockEffect::of_new_blocks(
                &self.arms[side].harness,
                &self.arms[last].harness,
                &first_tries,
                &after,
            ),
            matched,
            conditions: Conditions::shared(conditions.collect::<Result<Vec<_>>>()?),
            finished_at: now(),
        })
    }

    fn side(&self, side: usize, trials: &Trials) -> Side {
        Side {
            name: self.names[side].clone(),
            harness: self.arms[side].harness.digest().to_owned(),
            agent: self.arms[side].agent,
            trials: trials.len(),
            replies: trials.iter().map(|trial| trial.symptoms.turns).sum(),
            unreadable_replies: trials.iter().map(|trial| trial.symptoms.unreadable_replies).sum(),
            cost: trials.iter().map(|trial| trial.cost).sum(),
        }
    }

    fn task_results(&self, paired: &Paired) -> Result<Vec<TaskResult>> {
        let (counts, mut rows) = (paired.counts(), Vec::new());
        for task in &self.chosen.tasks {
            let ((before, after), digest) = (counts[&task.id], task.digest()?);
            rows.push(TaskResult {
                task: task.id.clone(),
                split: self.chosen.splits.get(&digest).map(|split| (*split).to_owned()),
                digest,
                before,
                after,
                disagreed: paired.tasks[&task.id].iter().map(|(before, after)| before != after).collect(),
            });
        }
        Ok(rows)
    }

    fn split_results(&self, side: usize, tasks: &[TaskResult]) -> Vec<SplitResult> {
        let result = |split: Option<&str>| {
            let within = tasks.iter().filter(|task| task.split.as_deref() == split);
            let result =
                Comparison::of(&Vec::from_iter(within.map(|task| (task.before, task.after))), REPORTED_K)?;
            let mut arms = [self.arms.len() - 1, side].into_iter().map(|side| &self.arms[side]);
            let bias = arms.find_map(|arm| Bias::of(&self.history, &arm.harness, split?));
            Some(SplitResult { split: split.map(str::to_owned), bias, result })
        };
        [Some("dev"), Some("val"), Some("guard"), Some("test"), None].into_iter().filter_map(result).collect()
    }
}
