//! The failure ledger: what one harness's Dev trials show, as counts and sanitized excerpts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

use super::excerpt::excerpt;
use super::{Category, Finding, Labels, count_modes};
use crate::agent::Ending;
use crate::error::Result;
use crate::format::label;
use crate::split::Splits;
use crate::stats::Count;
use crate::trial::{FailureMode, Ledger, Purpose, Status, Symptoms, Trace, Trial};

/// Short trials leave room for more of them.
const FAILED_EXCERPTS: RangeInclusive<usize> = 5..=24;
const EXCERPT_LINES: usize = 150;

/// Holds no text of any task, so nothing built from it can leak one.
#[derive(Debug, Clone)]
pub struct Evidence {
    trials: Vec<Observed>,
    excerpts: Vec<(String, String)>,
    /// One for each labelled task that still fails.
    findings: Vec<Finding>,
    /// How many of those come from the trials of another harness.
    dated_findings: usize,
}

#[derive(Debug, Clone)]
struct Observed {
    passed: bool,
    ending: Ending,
    modes: Vec<FailureMode>,
    symptoms: Symptoms,
    blocks: BTreeMap<String, u32>,
}

impl Evidence {
    /// Reads the valid Dev trials among those given, and no others.
    pub fn from_dev(trials: &[Trial], splits: &Splits, ledger: &Ledger) -> Result<Self> {
        let is_dev = |trial: &&Trial| {
            trial.key.purpose == Purpose::Dev && splits.name_of(&trial.key.task) == Some("dev")
        };
        let mut trials: Vec<&Trial> =
            trials.iter().filter(is_dev).filter(|trial| trial.status != Status::Invalid).collect();
        // Ids are hashes, so this order says nothing of the tasks' names.
        trials.sort_by_key(|trial| &trial.id);
        let observed: Vec<Observed> = trials.iter().map(|trial| Observed::of(trial)).collect();

        let mut shown = BTreeSet::new();
        let (first_of_mode, rest): (Vec<usize>, Vec<usize>) = (0..trials.len())
            .filter(|&index| !observed[index].passed)
            .partition(|&index| shown.insert(observed[index].modes[0]));
        let one_pass = observed.iter().position(|trial| trial.passed);
        let mut excerpts: Vec<(String, String)> = Vec::new();
        for index in first_of_mode.into_iter().chain(rest).take(*FAILED_EXCERPTS.end()).chain(one_pass) {
            let lines: usize = excerpts.iter().map(|(_, excerpt)| excerpt.lines().count()).sum();
            if !observed[index].passed && excerpts.len() >= *FAILED_EXCERPTS.start() && lines >= EXCERPT_LINES
            {
                continue;
            }
            let modes: Vec<String> = observed[index].modes.iter().map(label).collect();
            let title = if observed[index].passed {
                "Passed".to_owned()
            } else {
                format!("Failed ({})", modes.join(", "))
            };
            excerpts.push((title, excerpt(&Trace::read(&ledger.trace_path(&trials[index].id))?.steps)));
        }
        Ok(Self { trials: observed, excerpts, findings: Vec::new(), dated_findings: 0 })
    }

    /// Adds the categories of the labelled tasks that fail in `trials`.
    pub fn with_labels(mut self, labels: &Labels, trials: &[Trial]) -> Self {
        let failed = trials.iter().filter(|trial| trial.status == Status::Failed);
        let failing: BTreeMap<&str, &str> =
            failed.map(|trial| (&*trial.key.task, &*trial.key.harness)).collect();
        for (task, harness) in failing {
            if let Some(label) = labels.of(task) {
                self.findings.push(label.finding());
                self.dated_findings += usize::from(!label.holds_for(harness));
            }
        }
        self
    }

    /// How many liftable tasks are labelled with any of these modes.
    pub(super) fn labelled(&self, modes: &[FailureMode]) -> usize {
        let shows = |finding: &&Finding| {
            modes.iter().any(|&mode| finding.modes.contains(&Category::Mechanical(mode)))
        };
        self.findings.iter().filter(|finding| finding.liftable).filter(shows).count()
    }

    pub fn passes(&self) -> Count {
        self.trials.iter().map(|trial| trial.passed).collect()
    }

    /// How many failures show any of these modes.
    pub(super) fn showing(&self, modes: &[FailureMode]) -> usize {
        self.trials.iter().filter(|trial| trial.modes.iter().any(|mode| modes.contains(mode))).count()
    }

    /// How many failures have one of these modes as their primary.
    pub(super) fn led_by(&self, modes: &[FailureMode]) -> usize {
        self.trials
            .iter()
            .filter(|trial| trial.modes.first().is_some_and(|mode| modes.contains(mode)))
            .count()
    }

    pub(super) fn acted(&self, block: &str) -> Count {
        self.trials.iter().map(|trial| trial.blocks.get(block).is_some_and(|acts| *acts > 0)).collect()
    }

    fn write_modes(&self, f: &mut Formatter) -> fmt::Result {
        let modes: BTreeSet<FailureMode> =
            self.trials.iter().flat_map(|trial| trial.modes.iter().copied()).collect();
        let mut modes = Vec::from_iter(modes);
        modes.sort_by_key(|&mode| std::cmp::Reverse(self.showing(&[mode])));
        writeln!(
            f,
            "| Failure mode | The student | Failures showing it | As primary mode |\n|---|---|---|---|"
        )?;
        for mode in modes {
            writeln!(
                f,
                "| {} | {} | {} | {} |",
                label(&mode),
                mode.meaning(),
                self.showing(&[mode]),
                self.led_by(&[mode])
            )?;
        }
        Ok(())
    }

    fn write_findings(&self, f: &mut Formatter) -> fmt::Result {
        if self.findings.is_empty() {
            return Ok(());
        }
        let count = |test: fn(&Finding) -> bool| self.findings.iter().filter(|finding| test(finding)).count();
        writeln!(
            f,
            "{} failing tasks were labelled from their whole traces: {} model-labelled, and {} under an earlier harness. \
             {} were judged liftable by a harness. A task counts towards every mode that it shows.\n",
            self.findings.len(),
            count(|finding| finding.model_labelled),
            self.dated_findings,
            count(|finding| finding.liftable),
        )?;
        writeln!(
            f,
            "| Labelled mode | The student | Tasks | As primary mode | Liftable |\n|---|---|---|---|---|"
        )?;
        for (mode, count) in count_modes(&self.findings) {
            let (name, meaning) = (label(&mode), mode.meaning());
            writeln!(
                f,
                "| {name} | {meaning} | {} | {} | {} |",
                count.anywhere, count.as_primary, count.liftable
            )?;
        }
        writeln!(f)
    }

    fn write_symptoms(&self, f: &mut Formatter) -> fmt::Result {
        type Measure = fn(&Symptoms) -> f64;
        let measures: [(&str, Measure); 14] = [
            ("turns", |symptoms| symptoms.turns.into()),
            ("tool calls", |symptoms| symptoms.calls.into()),
            ("most repeats of one call", |symptoms| symptoms.most_repeats.into()),
            ("failed calls", |symptoms| symptoms.errors.values().sum::<u32>().into()),
            ("edits", |symptoms| symptoms.edits.into()),
            ("last edit left unchecked", |symptoms| symptoms.unchecked_edit.into()),
            ("replies cut off", |symptoms| symptoms.cut_off_replies.into()),
            ("share of the budget used", |symptoms| symptoms.budget_used),
            ("edits that did not apply", |symptoms| symptoms.tooling.failed_edits.into()),
            ("files replaced by much less text", |symptoms| symptoms.tooling.shrunk_files.into()),
            ("errors like the one before", |symptoms| symptoms.tooling.repeated_errors.into()),
            ("long results", |symptoms| symptoms.tooling.long_outputs.into()),
            ("calls redone after other work", |symptoms| symptoms.memory.redone_calls.into()),
            ("tokens in the longest prompt", |symptoms| symptoms.memory.longest_prompt_tokens as f64),
        ];
        writeln!(f, "| Mean per trial | Failed | Passed |\n|---|---|---|")?;
        for (name, measure) in measures {
            let [failed, passed] = [false, true].map(|passed| {
                let values: Vec<f64> = self
                    .trials
                    .iter()
                    .filter(|trial| trial.passed == passed)
                    .map(|trial| measure(&trial.symptoms))
                    .collect();
                if values.is_empty() {
                    "-".to_owned()
                } else {
                    format!("{:.2}", values.iter().sum::<f64>() / values.len() as f64)
                }
            });
            writeln!(f, "| {name} | {failed} | {passed} |")?;
        }
        let failed = || self.trials.iter().filter(|trial| !trial.passed);
        writeln!(
            f,
            "\nEndings of the failures: {}.",
            tally(failed().map(|trial| (label(&trial.ending), 1)))
        )?;
        let errors =
            failed().flat_map(|trial| &trial.symptoms.errors).map(|(class, count)| (label(class), *count));
        writeln!(f, "Their errors by class: {}.", tally(errors))?;
        let acts = self
            .trials
            .iter()
            .flat_map(|trial| &trial.blocks)
            .map(|(block, acts)| (block.clone(), u32::from(*acts > 0)));
        writeln!(
            f,
            "Trials in which each extension acted: {}.",
            tally(acts.filter(|(block, _)| block.ends_with(".ts")))
        )
    }
}

impl Observed {
    fn of(trial: &Trial) -> Self {
        let (ending, symptoms, blocks) = (trial.ending, trial.symptoms.clone(), trial.blocks.clone());
        Self {
            passed: trial.status == Status::Passed,
            ending,
            modes: trial.failure_modes(),
            symptoms,
            blocks,
        }
    }
}

impl Display for Evidence {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let passes = self.passes();
        writeln!(f, "{} of {} trials passed.\n", passes.hits, passes.of)?;
        self.write_modes(f)?;
        writeln!(f)?;
        self.write_findings(f)?;
        self.write_symptoms(f)?;
        writeln!(
            f,
            "\nIn the excerpts, each `<kind n>` stands for text that was removed; within one excerpt, equal numbers are equal text. A `path-from-task` is one that the task itself names."
        )?;
        self.excerpts.iter().try_for_each(|(title, excerpt)| writeln!(f, "\n{title}:\n\n```\n{excerpt}\n```"))
    }
}

fn tally(items: impl Iterator<Item = (String, u32)>) -> String {
    let mut counts: BTreeMap<String, u32> = BTreeMap::new();
    items.for_each(|(name, count)| *counts.entry(name).or_default() += count);
    let parts: Vec<String> = counts.iter().map(|(name, count)| format!("{name} {count}")).collect();
    if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
}
