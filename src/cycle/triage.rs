//! The baseline, and the mechanical sorting of tasks into buckets.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::{Selection, Session, check_tasks};
use crate::error::{Error, Result};
use crate::files::{read_text, write_atomic};
use crate::harness::Harness;
use crate::split::{Bucket, read_labels};
use crate::stats::Count;
use crate::task::Task;
use crate::trial::{FailureMode, Purpose, Trial};

const DIFFICULTIES: [&str; 3] = ["easy", "medium", "hard"];

#[derive(Debug, Clone, Serialize)]
pub struct Triaged {
    pub id: String,
    pub bucket: Bucket,
    pub why: String,
    pub difficulty: String,
    pub passes: Count,
    /// Every mode that its failures showed, the commonest primary one first.
    pub failure_modes: Vec<FailureMode>,
}

/// Runs bare on each selected task that is sound and that the user has not labelled.
pub async fn triage(session: &Session, selection: &Selection) -> Result<Vec<Triaged>> {
    let Session { project, runner, .. } = session;
    let labels = labels(session, selection.labels.as_deref())?;
    let tasks = project.select(&[], selection.subset.as_deref())?;
    if selection.subset.is_none() {
        session.note_unreadable()?;
    }
    if tasks.is_empty() {
        return Err(Error::new(format!("{} holds no usable task", project.tasks_dir().display()))
            .hint("`evolve tasks list` names what is wrong"));
    }
    let unlabelled: Vec<Arc<Task>> =
        tasks.iter().filter(|task| !labels.contains_key(&task.id)).cloned().collect();
    // A task that cannot even start is the user's to fix or label, not ours to drop.
    for task in &unlabelled {
        runner.rig.conditions(task, runner.rig.run.agent).await?;
    }
    let unsound: HashMap<String, String> = check_tasks(runner, &unlabelled)
        .await?
        .into_iter()
        .filter_map(|check| Some((check.id, check.problem?)))
        .collect();
    let sound: Vec<Arc<Task>> =
        unlabelled.into_iter().filter(|task| !unsound.contains_key(&task.id)).collect();
    let specs = runner.specs(&sound, &Harness::bare(), Purpose::Triage, project.config.split.attempts);
    let mut trials: HashMap<String, Vec<Trial>> = HashMap::new();
    for trial in runner.run_stage("baseline", &specs).await? {
        trials.entry(trial.key.task.clone()).or_default().push(trial);
    }

    let passed = |task: &&Arc<Task>| trials[&task.id].iter().any(|trial| trial.passed() == Some(true));
    let hardest_passed = sound.iter().filter(passed).filter_map(|task| difficulty_rank(task)).max();
    let row = |task: &Arc<Task>| {
        let trials = trials.get(&task.id).map_or(&[][..], Vec::as_slice);
        let (passes, failure_modes) =
            (trials.iter().filter_map(Trial::passed).collect(), failure_modes(trials));
        let beyond_reach = hardest_passed.is_some() && difficulty_rank(task) > hardest_passed;
        let partly_solved = trials.iter().any(|trial| trial.reward.is_some_and(|reward| reward > 0.0));
        let (bucket, why) = match (labels.get(&task.id), unsound.get(&task.id)) {
            (Some(bucket), _) => (*bucket, "your label"),
            (None, Some(problem)) => (Bucket::Invalid, problem.as_str()),
            (None, None) => bucket(passes, &failure_modes, partly_solved, beyond_reach),
        };
        Triaged {
            id: task.id.clone(),
            bucket,
            why: why.to_owned(),
            difficulty: task.difficulty.clone(),
            passes,
            failure_modes,
        }
    };
    Ok(tasks.iter().map(row).collect())
}

/// The user's buckets are kept in `splits/labels.txt`, so that later commands follow them too.
fn labels(session: &Session, given: Option<&Path>) -> Result<BTreeMap<String, Bucket>> {
    let (tasks, kept) = (session.project.tasks()?, session.project.splits_dir().join("labels.txt"));
    if let Some(given) = given {
        read_labels(given, tasks)?;
        write_atomic(&kept, read_text(given)?)?;
    }
    if kept.exists() { read_labels(&kept, tasks) } else { Ok(BTreeMap::new()) }
}

fn difficulty_rank(task: &Task) -> Option<usize> {
    DIFFICULTIES.iter().position(|difficulty| difficulty.eq_ignore_ascii_case(&task.difficulty))
}

fn bucket(
    passes: Count,
    modes: &[FailureMode],
    partly_solved: bool,
    beyond_reach: bool,
) -> (Bucket, &'static str) {
    match passes {
        Count { of: 0, .. } => (Bucket::Invalid, "the rig failed every attempt"),
        Count { hits, of } if hits == of => (Bucket::Saturated, "always passed"),
        Count { hits: 1.., .. } => (Bucket::Learnable, "sometimes passed"),
        _ if partly_solved => (Bucket::Learnable, "earned part of the reward"),
        _ if beyond_reach => (Bucket::Floor, "harder than any task passed"),
        _ if modes == [FailureMode::WrongResult] => (Bucket::Floor, "no fault that a harness could act on"),
        _ => (Bucket::Learnable, "a fault that a harness could act on"),
    }
}

fn failure_modes(trials: &[Trial]) -> Vec<FailureMode> {
    let mut times_primary: BTreeMap<FailureMode, u32> = BTreeMap::new();
    for (place, mode) in trials.iter().flat_map(|trial| trial.failure_modes().into_iter().enumerate()) {
        *times_primary.entry(mode).or_default() += u32::from(place == 0);
    }
    let mut modes: Vec<FailureMode> = times_primary.keys().copied().collect();
    modes.sort_by_key(|mode| std::cmp::Reverse(times_primary[mode]));
    modes
}
