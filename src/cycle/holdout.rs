//! Making the splits, sealing them, and opening Test once.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Arm, History, Paired, Session, triage};
use crate::error::{Error, Result};
use crate::format::{label, now};
use crate::harness::Harness;
use crate::split::{Bucket, Opening, Seal, Splits, Target, deal};
use crate::trial::{Conditions, Purpose, Trial};

const DEFAULT_TEST_ATTEMPTS: u32 = 3;
/// Set while the four lists are being written, so that a kill cannot leave some of them for the whole.
const BEING_DEALT: &str = "splits being dealt";

/// Which tasks triage works on, and the user's own buckets for them.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub subset: Option<String>,
    pub labels: Option<PathBuf>,
}

/// Deals the splits from the triage. Lists that are already there and differ are replaced only if `replace`.
pub async fn make_splits(
    session: &Session,
    selection: &Selection,
    seed: Option<u64>,
    replace: bool,
) -> Result<Splits> {
    let Session { project, runner, .. } = session;
    if project.seal()?.is_some() {
        return Err(Error::new("the splits are sealed")
            .hint("`evolve status` shows them; other splits need a new project"));
    }
    let rows = triage(session, selection).await?;
    let in_bucket = |bucket| rows.iter().filter(move |row| row.bucket == bucket);
    let counts = [Bucket::Learnable, Bucket::Saturated, Bucket::Floor, Bucket::Invalid]
        .map(|bucket| format!("{} {}", in_bucket(bucket).count(), label(&bucket)));
    runner.note(format!("Triage: {}.", counts.join(", ")));
    let targets = in_bucket(Bucket::Learnable).map(|row| Target {
        id: row.id.clone(),
        difficulty: row.difficulty.clone(),
        failure_mode: row.failure_modes.first().map_or_default(label),
        passes: row.passes.hits,
    });
    let mut config = project.config.split.clone();
    config.seed = seed.unwrap_or(config.seed);
    let splits =
        deal(targets.collect(), in_bucket(Bucket::Saturated).map(|row| row.id.clone()).collect(), &config)?;
    if !replace && current_lists(session)?.is_some_and(|lists| lists != splits) {
        return Err(Error::new("splits/ already holds other lists")
            .hint("keep them with `evolve test seal`, or replace them with --force"));
    }
    runner.ledger.set_note(BEING_DEALT, Some(&splits))?;
    current_lists(session)?;
    Ok(splits)
}

fn current_lists(session: &Session) -> Result<Option<Splits>> {
    let (ledger, folder) = (&session.runner.ledger, session.project.splits_dir());
    if let Some(splits) = ledger.note::<Splits>(BEING_DEALT)? {
        splits.write(&folder)?;
        ledger.set_note::<Splits>(BEING_DEALT, None)?;
    }
    Splits::read(&folder)
}

/// Seals the lists in `splits/`, unless they already are. If there are none, `deal_from` makes them first.
pub async fn seal(session: &Session, deal_from: Option<&Selection>) -> Result<Seal> {
    let Session { project, runner, archive, .. } = session;
    let seal = match project.seal()? {
        Some(seal) => seal,
        None => {
            let splits = match (current_lists(session)?, deal_from) {
                (Some(lists), _) => lists,
                (None, Some(selection)) => make_splits(session, selection, None, false).await?,
                (None, None) => {
                    return Err(Error::new("there are no splits to seal")
                        .hint("run `evolve split`, or write the lists in splits/ yourself"));
                }
            };
            let seal = Seal::new(splits, project.tasks()?)?;
            runner.note(format!("Sealed the splits: {}.", seal.splits));
            seal
        }
    };
    project.record_seal(archive, &seal, "Seal the splits\n")?;
    Ok(seal)
}

/// Runs the frozen harness against bare on Test, both fresh and interleaved. The opening is recorded before
/// the first trial; calling this again finishes it, or returns its result.
pub async fn open_test(session: &Session, harness: Option<&str>, attempts: Option<u32>) -> Result<Opening> {
    let Session { project, runner, archive, .. } = session;
    let Some(mut seal) = project.seal()? else {
        return Err(Error::new("there is no sealed Test split to open")
            .hint("run `evolve cycle --phase A` or `evolve test seal` first"));
    };
    let named = History::read(project)?.resolve(
        harness.or(seal.opening.as_ref().map(|opening| opening.harness_name.as_str())).unwrap_or("best"),
    );
    if let Some(opening) = &seal.opening {
        let other_harness = named.as_ref().is_ok_and(|named| named.harness.digest() != opening.harness);
        if (other_harness && (harness.is_some() || opening.result.is_none()))
            || attempts.is_some_and(|attempts| attempts != opening.attempts)
        {
            let Opening { opened_at, harness_name, attempts, .. } = opening;
            return Err(Error::new(format!("Test opens once, and was opened on {opened_at} for {harness_name} with {attempts} attempts"))
                .hint("`evolve test open` with no options shows that result; `evolve run` measures other harnesses on it"));
        }
        if opening.result.is_some() {
            runner.note(format!(
                "Test was already opened on {}. This is the recorded result.",
                opening.opened_at
            ));
            return Ok(opening.clone());
        }
    }
    let (named, tasks) = (named?, project.tasks_named(&seal.splits.test)?);
    super::preflight::require_sound(&named).await?;
    let mut conditions = Vec::new();
    for task in &tasks {
        conditions.push(runner.rig.conditions(task, runner.rig.run.agent).await?);
    }
    let conditions = Conditions::shared(conditions);
    let mut opening = seal.opening.clone().unwrap_or_else(|| Opening {
        opened_at: now(),
        harness_name: named.name.clone(),
        harness: named.harness.digest().to_owned(),
        attempts: attempts.unwrap_or(DEFAULT_TEST_ATTEMPTS),
        result: None,
        tasks: BTreeMap::new(),
        dropped: 0,
        conditions: conditions.0.clone(),
    });
    let changes = conditions.changes_since(&Conditions(opening.conditions.clone()));
    if !changes.is_empty() {
        return Err(Error::new(format!(
            "the conditions changed while Test was being opened: {}",
            changes.join("; ")
        ))
        .hint("put them back to finish the opening"));
    }

    let agent = runner.rig.run.agent;
    let arms = [
        Arm { harness: Harness::bare(), agent, racers: 1, purpose: Purpose::TestBaseline },
        Arm { harness: named.harness.clone(), agent, racers: 1, purpose: Purpose::Test },
    ];
    let specs = Arm::interleave(&arms, runner, &tasks, opening.attempts);
    if seal.opening.is_none() {
        runner.agree_to(specs.len()).await?;
    }
    seal.opening = Some(opening.clone());
    project.record_seal(archive, &seal, &format!("Open Test for {}\n", named.name))?;

    let trials = runner.run_stage(&format!("Test: bare and {}", named.name), &specs).await?;
    let paired = Paired::of(&arms[0].own(&trials), &arms[1].own(&trials), Trial::passed);
    (opening.tasks, opening.dropped, opening.result) = (paired.counts(), paired.dropped, paired.comparison());
    if opening.result.is_none() {
        runner.require_valid(&trials)?;
    }
    seal.opening = Some(opening.clone());
    project.record_seal(archive, &seal, &format!("Record the Test result of {}\n", named.name))?;
    Ok(opening)
}
