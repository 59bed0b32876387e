//! The append-only log. Everything that strict mode knows about a run is a projection of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::check::Check;

/// What a step is for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Intent {
    pub goal: String,
    pub consumes: Vec<String>,
    pub produces: Vec<String>,
    pub check: Option<Check>,
    /// The model's own guess, from 0 to 1.
    pub difficulty: Option<f64>,
    pub assumptions: Vec<String>,
}

impl Intent {
    pub fn to(goal: impl Into<String>) -> Self {
        Self { goal: goal.into(), ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub arguments: Map<String, Value>,
}

impl Call {
    pub fn text(&self, key: &str) -> &str {
        self.arguments.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn command(&self) -> Option<&str> {
        (self.tool == "bash").then(|| self.text("command"))
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.command() {
            Some(command) => f.write_str(command),
            None => write!(f, "{} {}", self.tool, Value::from(self.arguments.clone())),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Folder,
    Link,
    Text,
    Binary,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub kind: FileKind,
    pub mode: u32,
    /// The name of its content in the store, or its size and time if it was too large to keep.
    pub id: String,
}

impl File {
    pub fn is_program(&self) -> bool {
        self.kind == FileKind::Binary && self.mode & 0o100 != 0
    }
}

/// The working directory, by relative path.
pub type Files = BTreeMap<String, File>;

/// Each changed path's new state; `None` if it is gone.
pub type Changes = BTreeMap<String, Option<File>>;

/// How some files were made, and from what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub command: String,
    pub products: Vec<String>,
    /// The content of each input at the time.
    pub inputs: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Step,
    Research,
    Fix,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Start,
    Call,
    /// A check or a rebuild.
    Check,
    Restore,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Unreadable,
    Plan,
    Dataflow,
    WeakerCheck,
    Call,
    BrokeBuild,
    Regression,
}

/// Nodes are numbered as they are made, from 0 for the task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    Began {
        task: String,
    },
    Planned {
        parent: usize,
        role: Role,
        steps: Vec<Intent>,
    },
    Asked {
        node: usize,
        tokens: u64,
        ms: u64,
    },
    Refused {
        node: usize,
        refusal: Refusal,
        why: String,
    },
    /// `derived` also replaces the old check wherever else it stands.
    Checking {
        node: usize,
        check: Check,
        derived: bool,
    },
    Acted {
        node: usize,
        call: Call,
    },
    Observed {
        node: usize,
        output: String,
        failed: bool,
    },
    Changed {
        cause: Cause,
        changes: Changes,
    },
    Made {
        recipe: Recipe,
    },
    /// `node` is `None` for a check of the suite or the oracle.
    Verified {
        node: Option<usize>,
        check: Check,
        failure: Option<String>,
        score: Option<f64>,
    },
    Retired {
        check: Check,
    },
    Rewriting {
        node: usize,
        paths: Vec<String>,
    },
    Committed {
        node: usize,
    },
    Stuck {
        node: usize,
    },
    /// The present state is the best so far.
    Best {
        merit: (f64, usize),
    },
    Concluded {
        verified: bool,
        answer: String,
    },
}

impl Entry {
    /// A title and a body for people. `None` for bookkeeping, and for what a trace shows anyway.
    pub fn told(&self) -> Option<(String, String)> {
        let lines = |lines: Vec<&str>| lines.join("\n");
        Some(match self {
            Self::Planned { parent, steps, .. } => (
                format!("plan under step {parent}"),
                lines(steps.iter().map(|it| it.goal.as_str()).collect()),
            ),
            Self::Refused { node, why, .. } => (format!("step {node}: refused"), why.clone()),
            Self::Verified { check, failure: None, .. } => ("check passes".into(), check.to_string()),
            Self::Verified { check, failure: Some(failure), .. } => {
                ("check fails".into(), format!("{check}: {failure}"))
            }
            Self::Changed { cause: Cause::Restore, changes } => {
                ("files put back".into(), lines(changes.keys().map(String::as_str).collect()))
            }
            Self::Retired { check } => ("check retired".into(), check.to_string()),
            Self::Rewriting { node, paths } => (format!("step {node}: rewriting"), paths.join("\n")),
            Self::Committed { node } => (format!("step {node}: committed"), String::new()),
            Self::Stuck { node } => (format!("step {node}: stuck"), String::new()),
            Self::Concluded { answer, .. } => ("answer".into(), answer.clone()),
            _ => return None,
        })
    }
}
