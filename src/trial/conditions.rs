//! Everything besides the task and the harness that can change a trial's result.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::digest::Hasher;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions(pub BTreeMap<String, String>);

impl Conditions {
    pub(super) fn set(&mut self, name: impl Into<String>, value: impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    pub fn digest(&self) -> String {
        let mut hasher = Hasher::default();
        for (name, value) in &self.0 {
            hasher.add(name).add(value);
        }
        hasher.finish()
    }

    /// Leaves out the sandbox, whose image may differ from task to task.
    pub fn student_digest(&self) -> String {
        let mut student = self.clone();
        student.0.retain(|name, _| !name.starts_with("sandbox."));
        student.digest()
    }

    /// Each condition that differs, as "name was this and is now that".
    pub fn changes_since(&self, earlier: &Self) -> Vec<String> {
        let names: BTreeSet<&String> = self.0.keys().chain(earlier.0.keys()).collect();
        let change = |name: &String| {
            let [was, now] = [earlier, self].map(|side| side.0.get(name).map_or("unset", String::as_str));
            (was != now).then(|| format!("{name} was {was} and is now {now}"))
        };
        names.into_iter().filter_map(change).collect()
    }

    /// What all of these have in common; the rest varies from task to task.
    pub fn shared(all: impl IntoIterator<Item = Self>) -> Self {
        let keep_common = |mut common: Self, other: Self| {
            common.0.retain(|name, value| other.0.get(name) == Some(value));
            common
        };
        all.into_iter().reduce(keep_common).unwrap_or_default()
    }
}
