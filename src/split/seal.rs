//! The record of what Val and Test held when they were sealed, and of Test's one opening.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Splits;
use crate::error::{Error, Result};
use crate::format::{Stored, now};
use crate::stats::{Comparison, Count};
use crate::task::TaskSet;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub sealed_at: String,
    pub splits: Splits,
    /// The content hash of each Val and Test task.
    pub digests: BTreeMap<String, String>,
    pub opening: Option<Opening>,
}

impl Stored for Seal {
    const NAME: &'static str = "seal";
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub opened_at: String,
    pub harness_name: String,
    pub harness: String,
    pub attempts: u32,
    /// Bare against the frozen harness; `None` until the last trial has finished.
    pub result: Option<Comparison>,
    /// Each task's passes under bare and under the frozen harness.
    pub tasks: BTreeMap<String, (Count, Count)>,
    /// Pairs of attempts left out because the rig failed.
    pub dropped: u32,
    pub conditions: BTreeMap<String, String>,
}

impl Seal {
    pub fn new(splits: Splits, tasks: &TaskSet) -> Result<Self> {
        splits.validate(tasks)?;
        let mut first_with = BTreeMap::new();
        let mut digests = BTreeMap::new();
        for (name, ids) in splits.lists() {
            for id in ids {
                let digest = tasks.get(id)?.digest()?;
                if let Some(twin) = first_with.insert(digest.clone(), id) {
                    return Err(Error::new(format!("{twin} and {id} are the same task under two names"))
                        .hint("remove one from the splits: a copy would count twice, or leak from one split to another"));
                }
                if matches!(name, "val" | "test") {
                    digests.insert(id.clone(), digest);
                }
            }
        }
        Ok(Self { sealed_at: now(), splits, digests, opening: None })
    }

    /// Whether no command may run or display this task.
    pub fn hides(&self, id: &str) -> bool {
        self.opening.is_none() && self.splits.name_of(id) == Some("test")
    }

    /// Like [`Self::hides`], for a task from anywhere: a copy under another name is hidden too.
    pub fn hides_any_copy(&self, id: &str, digest: &str) -> bool {
        self.hides(id) || self.digests.iter().any(|(id, sealed)| sealed == digest && self.hides(id))
    }

    /// Refuses lists or held-out tasks that changed since sealing.
    pub fn verify(&self, lists: &Splits, tasks: &TaskSet) -> Result<()> {
        for ((name, sealed), (_, listed)) in self.splits.lists().into_iter().zip(lists.lists()) {
            if sealed != listed {
                return Err(Error::new(format!("splits/{name}.txt was edited after it was sealed"))
                    .hint("put it back as splits/seal.json has it; other splits need a new project"));
            }
        }
        for (id, sealed) in &self.digests {
            if tasks.get(id).and_then(|task| task.digest()).as_ref() != Ok(sealed) {
                let task = if self.hides(id) { "a Test task".to_owned() } else { format!("the task {id}") };
                return Err(Error::new(format!("{task} was edited or removed after it was sealed"))
                    .hint("undo the change to the task's folder; changed tasks need a new project"));
            }
        }
        Ok(())
    }
}
