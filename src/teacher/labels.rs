//! Assisted triage's labels: why each Dev task fails, in a file that the user may edit.
//!
//! A reason may quote its task. Only a [`Finding`], which holds no text, goes on to a brief.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::files::{read_text, write_atomic};
use crate::format::{check_version, label};
use crate::split::Splits;
use crate::trial::FailureMode;

const FILE: &str = "triage.toml";
const VERSION: u32 = 1;
const PREAMBLE: &str = "\
# Why each Dev task fails. `evolve triage --assist` only adds to this file, so you may correct it freely.
# A task's last label counts. A brief gets the counts of primary, secondary and liftable, and nothing else.
";

/// A mechanical failure mode, or one that takes a reader to see.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Category {
    Mechanical(FailureMode),
    /// Its place in `JUDGED`.
    Judged(usize),
}

const JUDGED: [(&str, &str); 6] = [
    ("model_capability", "lacked the knowledge or the reasoning that the task takes"),
    ("misread_task", "solved another problem than the one that was set"),
    ("missed_requirement", "did the main work, and left out a part or a detail that was asked for"),
    ("ignored_evidence", "saw output that showed its mistake, and went on regardless"),
    ("gave_up", "stopped with budget left, knowing that the task was not done"),
    ("environment", "was stopped by something wrong with the task or its sandbox"),
];

impl Category {
    pub fn all() -> impl Iterator<Item = Self> {
        FailureMode::ALL.into_iter().map(Self::Mechanical).chain((0..JUDGED.len()).map(Self::Judged))
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Mechanical(mode) => mode.meaning(),
            Self::Judged(place) => JUDGED[place].1,
        }
    }
}

impl From<Category> for String {
    fn from(category: Category) -> Self {
        match category {
            Category::Mechanical(mode) => label(&mode),
            Category::Judged(place) => JUDGED[place].0.to_owned(),
        }
    }
}

impl TryFrom<String> for Category {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let name = word.trim().to_lowercase().replace([' ', '-'], "_");
        Self::all().find(|category| label(category) == name).ok_or_else(|| {
            let names: Vec<String> = Self::all().map(String::from).collect();
            format!("`{word}` is not a failure mode; use one of {}", names.join(", "))
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Label {
    pub task: String,
    pub primary: Category,
    #[serde(default)]
    pub secondary: Vec<Category>,
    /// Whether a harness could plausibly make the student pass.
    pub liftable: bool,
    #[serde(default)]
    pub reason: String,
    /// The teacher that wrote it; none for a label of the user's own.
    pub model_labelled_by: Option<String>,
    /// The start of the hash of the harness whose trials were read; none if the label holds for any.
    pub harness: Option<String>,
}

/// All that a brief may know of a label.
#[derive(Debug, Clone)]
pub struct Finding {
    pub primary: Category,
    /// The primary one too.
    pub modes: BTreeSet<Category>,
    pub liftable: bool,
    pub model_labelled: bool,
}

/// The tasks that show one mode.
#[derive(Debug, Clone, Copy, Default)]
pub struct ModeCount {
    pub anywhere: usize,
    pub as_primary: usize,
    pub liftable: usize,
}

impl Label {
    pub fn finding(&self) -> Finding {
        Finding {
            primary: self.primary,
            modes: self.secondary.iter().copied().chain([self.primary]).collect(),
            liftable: self.liftable,
            model_labelled: self.model_labelled_by.is_some(),
        }
    }

    pub fn holds_for(&self, harness_digest: &str) -> bool {
        self.harness.as_ref().is_none_or(|prefix| harness_digest.starts_with(prefix))
    }
}

/// Counts a mode wherever it appears, as what a harness can fix is often secondary. The commonest comes first.
pub fn count_modes(findings: &[Finding]) -> Vec<(Category, ModeCount)> {
    let mut counts: BTreeMap<Category, ModeCount> = BTreeMap::new();
    for finding in findings {
        for &mode in &finding.modes {
            let count = counts.entry(mode).or_default();
            count.anywhere += 1;
            count.as_primary += usize::from(mode == finding.primary);
            count.liftable += usize::from(finding.liftable);
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(count.anywhere));
    counts
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: Option<u32>,
    #[serde(default)]
    label: Vec<Label>,
}

pub struct Labels {
    pub path: PathBuf,
    latest: BTreeMap<String, Label>,
}

impl Labels {
    /// Reads the file in the splits folder. Without one, there are no labels.
    pub fn read(folder: &Path, splits: &Splits) -> Result<Self> {
        let mut labels = Self { path: folder.join(FILE), latest: BTreeMap::new() };
        let file: File = toml::from_str(&labels.text()?)
            .context(labels.path.display())
            .hint("correct or remove that label")?;
        check_version("triage file", file.format.unwrap_or(VERSION), VERSION)?;
        for mut label in file.label {
            label.task = label.task.trim().to_owned();
            if splits.name_of(&label.task) != Some("dev") {
                return Err(Error::new(format!(
                    "{} labels {}, which is not in Dev",
                    labels.path.display(),
                    label.task
                ))
                .hint("remove that label: a teacher learns from Dev alone"));
            }
            labels.latest.insert(label.task.clone(), label);
        }
        Ok(labels)
    }

    pub fn of(&self, task: &str) -> Option<&Label> {
        self.latest.get(task)
    }

    /// Adds to the end of the file, which keeps the user's edits and comments.
    pub fn add(&mut self, label: Label) -> Result<()> {
        let entry = toml::to_string(&File { format: None, label: vec![label.clone()] })?;
        write_atomic(&self.path, format!("{}\n\n{entry}", self.text()?.trim_end()))?;
        self.latest.insert(label.task.clone(), label);
        Ok(())
    }

    fn text(&self) -> Result<String> {
        if self.path.exists() { read_text(&self.path) } else { Ok(format!("{PREAMBLE}format = {VERSION}\n")) }
    }
}
