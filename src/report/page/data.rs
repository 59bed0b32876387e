//! All that the report may show. Whatever the seal hides is dropped here, before any section sees it.

use std::collections::HashMap;

use crate::cycle::{History, Named, Record};
use crate::digest::short;
use crate::error::Result;
use crate::project::Project;
use crate::report::{Bias, Compared};
use crate::split::{Opening, Seal, Splits};
use crate::trial::{Conditions, Ledger, Purpose, Trial};

pub(super) struct Data {
    pub history: History,
    pub seal: Option<Seal>,
    pub ledger: Ledger,
    /// The student's trials, oldest first.
    pub trials: Vec<Trial>,
    pub sealed_trials: usize,
    pub comparisons: Vec<Compared>,
    /// Bare, start and every cycle that made a harness.
    pub lineage: Vec<Named>,
    /// The student and limits that the evolution last ran under.
    pub setting: Conditions,
    splits: Splits,
    names: HashMap<String, String>,
    in_setting: HashMap<String, bool>,
}

impl Data {
    pub fn read(project: &Project) -> Result<Self> {
        let (history, ledger) = (History::read(project)?, project.ledger()?);
        let (mut trials, mut comparisons) = (ledger.trials()?, Compared::kept(&ledger)?);
        // Read last, so that a seal made meanwhile covers these trials too.
        let seal = project.seal()?;
        let hides =
            |id: &str, digest: &str| seal.as_ref().is_some_and(|seal| seal.hides_any_copy(id, digest));
        trials.retain(|trial| trial.agent.uses_student());
        let sealed_trials =
            trials.extract_if(.., |trial| hides(&trial.key.task, &trial.key.task_digest)).count();
        comparisons.retain(|compared| !compared.tasks.iter().any(|task| hides(&task.task, &task.digest)));

        let mut lineage = vec![Named::bare(), history.start()?];
        for entry in history.entries.iter().filter(|entry| entry.record.harness.is_some()) {
            lineage.push(history.resolve(&entry.record.cycle)?);
        }
        // A harness that was rejected and later accepted goes by the name under which it was accepted.
        let accepted = history
            .accepted()
            .filter_map(|entry| Some((entry.record.harness.as_deref()?, &entry.record.cycle)));
        let sides = comparisons.iter().flat_map(|compared| [&compared.before, &compared.after]);
        let mut names = HashMap::new();
        for (digest, name) in accepted
            .chain(lineage.iter().map(|named| (named.harness.digest(), &named.name)))
            .chain(sides.map(|side| (side.harness.as_str(), &side.name)))
        {
            names.entry(digest.to_owned()).or_insert_with(|| name.clone());
        }

        let evolves = |trial: &&Trial| !matches!(trial.key.purpose, Purpose::Run | Purpose::Compare(_));
        let mut setting = match trials.iter().rfind(evolves).or(trials.last()) {
            Some(latest) => ledger.conditions(&latest.key.conditions)?,
            None => Conditions::default(),
        };
        setting.0.retain(|name, _| !name.starts_with("sandbox."));
        let mut in_setting = HashMap::new();
        for Trial { key, .. } in &trials {
            if !in_setting.contains_key(&key.conditions) {
                let same = ledger.conditions(&key.conditions)?.student_digest() == setting.student_digest();
                in_setting.insert(key.conditions.clone(), same);
            }
        }
        let splits = seal.as_ref().map_or_default(|seal| seal.splits.clone());
        Ok(Self {
            history,
            seal,
            ledger,
            trials,
            sealed_trials,
            comparisons,
            lineage,
            setting,
            splits,
            names,
            in_setting,
        })
    }

    pub fn name<'a>(&'a self, harness: &'a str) -> &'a str {
        self.names.get(harness).map_or(short(harness), String::as_str)
    }

    pub fn records(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.history.entries.iter().map(|entry| &entry.record)
    }

    pub fn opening(&self) -> Option<&Opening> {
        self.seal.as_ref()?.opening.as_ref()
    }

    pub fn splits(&self) -> &Splits {
        &self.splits
    }

    pub fn bias(&self, harness: &str, split: &str) -> Option<Bias> {
        let named = self.lineage.iter().find(|named| named.harness.digest() == harness)?;
        Bias::of(&self.history, &named.harness, split)
    }

    /// The trials that may stand side by side. A comparison's are shown with it instead.
    pub fn comparable(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| self.in_setting[&trial.key.conditions] && !is_comparison(trial))
    }

    pub fn under_other_conditions(&self) -> usize {
        self.trials
            .iter()
            .filter(|trial| !self.in_setting[&trial.key.conditions] && !is_comparison(trial))
            .count()
    }

    /// Sorts harnesses in the order in which they were made, and those from elsewhere last.
    pub fn place(&self, harness: &str) -> usize {
        self.lineage.iter().position(|named| named.harness.digest() == harness).unwrap_or(usize::MAX)
    }
}

fn is_comparison(trial: &Trial) -> bool {
    matches!(trial.key.purpose, Purpose::Compare(_))
}

/// What a trial was for, in one word.
pub(super) fn purpose(trial: &Trial) -> String {
    match trial.key.purpose {
        Purpose::Compare(_) => "compare".to_owned(),
        Purpose::TestBaseline => "test".to_owned(),
        other => crate::format::label(&other),
    }
}
