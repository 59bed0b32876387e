//! A finished comparison, and the sentences that go with its figures.

use serde::{Deserialize, Serialize};

use super::matched::{MOST_TRIES, Matched, Tokens};
use crate::cycle::Paired;
use crate::error::Result;
use crate::format::{Stored, duration, label};
use crate::harness::Harness;
use crate::report::Bias;
use crate::stats::{Comparison, Count, Estimate, show_p};
use crate::teacher::targets;
use crate::trial::{Conditions, Controller, Cost, FailureMode, Ledger, Trial};

const KEPT: &str = "comparisons";
const SIGNIFICANT: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Pair,
    NoiseFloor,
    MatchedBudget,
    LeaveOut,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compared {
    /// The same for the same sides, tasks and conditions, however many attempts.
    pub id: String,
    pub kind: Kind,
    pub before: Side,
    pub after: Side,
    /// What the tasks are called together.
    pub on: String,
    pub attempts: u32,
    /// Its p-value is for `after` being better.
    pub result: Comparison,
    pub p_worse: f64,
    /// Pairs of attempts left out because the rig failed.
    pub dropped: u32,
    pub splits: Vec<SplitResult>,
    pub tasks: Vec<TaskResult>,
    pub blocks: Vec<BlockEffect>,
    pub matched: Option<Matched>,
    pub conditions: Conditions,
    pub finished_at: String,
}

impl Stored for Compared {
    const NAME: &'static str = "comparison";
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Side {
    pub name: String,
    pub harness: String,
    pub agent: Controller,
    pub trials: usize,
    /// In a race, the winners' replies.
    #[serde(default)]
    pub replies: u32,
    #[serde(default)]
    pub unreadable_replies: u32,
    pub cost: Cost,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SplitResult {
    /// `None` for the tasks that are in no split.
    pub split: Option<String>,
    pub bias: Option<Bias>,
    pub result: Comparison,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskResult {
    pub task: String,
    pub digest: String,
    pub split: Option<String>,
    pub before: Count,
    pub after: Count,
    /// Pairs in which one side passed and the other failed.
    pub disagreed: Count,
}

/// What became of the failures that a block was written against.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BlockEffect {
    pub block: String,
    /// The trials in which it acted; `None` for a prompt, which is always in force.
    pub acted: Option<Count>,
    /// From its `targets` header.
    pub targets: Vec<FailureMode>,
    /// `None` when it names no target.
    pub metric: Option<Metric>,
}

/// The trials that failed and showed one of a block's targets.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Metric {
    pub before: Count,
    pub after: Count,
    pub change: Estimate,
}

impl BlockEffect {
    pub(super) fn of_new_blocks(
        old: &Harness,
        new: &Harness,
        before: &[&Trial],
        after: &[&Trial],
    ) -> Vec<Self> {
        let effect = |block: String| {
            let targets = targets(new.text(&block).unwrap_or_default()).unwrap_or_default();
            let shows = |trial: &Trial| {
                trial.passed().map(|_| trial.failure_modes().iter().any(|mode| targets.contains(mode)))
            };
            let paired = Paired::of(before, after, shows);
            let pairs = || paired.tasks.values().flatten();
            let metric = paired.comparison().filter(|_| !targets.is_empty()).map(|comparison| Metric {
                before: pairs().map(|pair| pair.0).collect(),
                after: pairs().map(|pair| pair.1).collect(),
                change: comparison.lift,
            });
            let valid = after.iter().filter(|trial| trial.passed().is_some());
            let acted = valid.map(|trial| trial.blocks.get(&block).is_some_and(|&times| times > 0)).collect();
            Self { acted: block.ends_with(".ts").then_some(acted), block, targets, metric }
        };
        new.blocks().into_iter().filter(|block| old.text(block) != new.text(block)).map(effect).collect()
    }

    pub const COLUMNS: [&str; 4] = ["block", "acted in", "written against", "such failures"];

    pub fn row(&self) -> [String; 4] {
        let dash = || "-".to_owned();
        let moved = |Metric { before, after, change }| format!("{before} to {after}, {}", change.points());
        let targets = Vec::from_iter(self.targets.iter().map(label)).join(", ");
        [
            self.block.clone(),
            self.acted.map_or_else(dash, |acted| acted.to_string()),
            if targets.is_empty() { dash() } else { targets },
            self.metric.map_or_else(dash, moved),
        ]
    }
}

impl Side {
    pub const COLUMNS: [&str; 5] = ["", "trials", "prompt tokens", "output tokens", "student time"];

    pub fn row(&self) -> [String; 5] {
        let usage = self.cost.usage;
        [
            self.name.clone(),
            self.trials.to_string(),
            usage.prompt_tokens.to_string(),
            usage.output_tokens.to_string(),
            duration(self.cost.student_seconds()),
        ]
    }
}

impl Compared {
    /// Every comparison that this project has finished, oldest first.
    pub fn kept(ledger: &Ledger) -> Result<Vec<Self>> {
        let stored: Vec<String> = ledger.note(KEPT)?.unwrap_or_default();
        stored.iter().map(|json| Self::from_json(json.as_bytes())).collect()
    }

    /// A comparison that is run again replaces itself, unless it had more attempts.
    pub(super) fn keep(ledger: &Ledger, results: &[Self]) -> Result<()> {
        let mut kept = Self::kept(ledger)?;
        for result in results {
            match kept.iter_mut().find(|earlier| earlier.id == result.id) {
                Some(earlier) if earlier.attempts < result.attempts => *earlier = result.clone(),
                Some(_) => {}
                None => kept.push(result.clone()),
            }
        }
        ledger.set_note(KEPT, Some(&Vec::from_iter(kept.iter().map(Self::to_json))))
    }

    /// The sides and the tasks, with the labels that its figures must carry.
    pub fn title(&self) -> String {
        let labels = Vec::from_iter(self.biases().into_iter().map(Bias::word)).join(", ");
        let labels = if labels.is_empty() { labels } else { format!(" ({labels})") };
        format!("{} against {} on {}{labels}", self.after.name, self.before.name, self.on)
    }

    pub fn student(&self) -> &str {
        self.conditions.0.get("student.model").map_or("unknown", String::as_str)
    }

    fn biases(&self) -> Vec<Bias> {
        let mut biases: Vec<Bias> = self.splits.iter().filter_map(|split| split.bias).collect();
        biases.dedup();
        biases
    }

    pub fn task_table(&self) -> ([&str; 5], Vec<[String; 5]>) {
        let is_noise = self.kind == Kind::NoiseFloor;
        let row = |task: &TaskResult| {
            let change = match task.after.hits.cmp(&task.before.hits) {
                _ if task.before.of == 0 => "dropped".to_owned(),
                _ if is_noise => task.disagreed.to_string(),
                std::cmp::Ordering::Greater => "fixed".to_owned(),
                std::cmp::Ordering::Less => "broken".to_owned(),
                std::cmp::Ordering::Equal => String::new(),
            };
            let split = task.split.clone().unwrap_or("-".to_owned());
            [task.task.clone(), split, task.before.to_string(), task.after.to_string(), change]
        };
        let last = if is_noise { "pairs that differ" } else { "change" };
        (["task", "split", &self.before.name, &self.after.name, last], self.tasks.iter().map(row).collect())
    }

    /// What the test says, in words.
    pub fn conclusion(&self) -> String {
        if self.kind == Kind::NoiseFloor {
            let [hits, of] = [|count: Count| count.hits, |count: Count| count.of]
                .map(|part| self.tasks.iter().map(|task| part(task.disagreed)).sum::<u32>());
            let shaky = self.tasks.iter().filter(|task| task.disagreed.hits > 0).count();
            return format!(
                "Both sides are the same, so this is the noise floor: {hits} of {of} pairs differ, on {shaky} of {} tasks.",
                self.tasks.len()
            );
        }
        let (before, after) = (&self.before.name, &self.after.name);
        if self.result.p_value <= SIGNIFICANT {
            format!("{after} fixes more tasks than it breaks, beyond chance at the 5% level.")
        } else if self.p_worse <= SIGNIFICANT {
            format!(
                "{after} breaks more tasks than it fixes, beyond chance at the 5% level (p = {}).",
                show_p(self.p_worse)
            )
        } else {
            format!("These tasks do not tell {after} from {before} at the 5% level.")
        }
    }

    /// What a reader must know before quoting the figures.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.splits.len() > 1 {
            for SplitResult { split, bias, result } in &self.splits {
                let bias = bias.map_or_default(|bias| format!(" ({})", bias.word()));
                notes
                    .push(format!("On {}{bias}: {result}.", split.as_deref().unwrap_or("tasks in no split")));
            }
        }
        notes.extend(
            self.biases().into_iter().map(|bias| format!("\"{}\": {}.", bias.word(), bias.meaning())),
        );
        if let Some(Matched { tokens, retries, cut_short }) = self.matched {
            let tokens = if tokens == Tokens::All { "prompt and output" } else { "output" };
            notes.push(format!(
                "An attempt of {} passes if any of its tries passes. It starts afresh until it passes or has spent the {tokens} \
                 tokens of {}'s attempt, and its last try runs to the end. The verifier picks the try, which favours it. \
                 It made {retries} retries.",
                self.before.name, self.after.name
            ));
            if cut_short > 0 {
                notes.push(format!("{cut_short} attempts stopped at {MOST_TRIES} tries with tokens left, so they got less than an equal budget."));
            }
        }
        for side in [&self.before, &self.after].into_iter().filter(|side| side.agent == Controller::Strict) {
            let Side { name, replies, unreadable_replies, .. } = side;
            let percent = 100.0 * f64::from(*unreadable_replies) / f64::from(*replies.max(&1));
            notes.push(format!(
                "Parse failures of {name}: {unreadable_replies} of {replies} replies, {percent:.1}%."
            ));
        }
        if self.dropped > 0 {
            notes.push(format!("{} pairs of attempts are left out because the rig failed.", self.dropped));
        }
        notes
    }
}
