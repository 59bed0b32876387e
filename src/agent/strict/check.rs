//! Mechanical checks, and their rank.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::sandbox::{Output, quote};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Exists(String),
    Compiles(String),
    Runs(String),
    Prints { command: String, text: String },
}

impl Check {
    pub fn command(&self) -> String {
        match self {
            Self::Exists(path) => format!("ls -d -- {}", quote(path)),
            Self::Compiles(command) | Self::Runs(command) | Self::Prints { command, .. } => command.clone(),
        }
    }

    /// A command that cannot fail, or looks at nothing, ranks with no check at all.
    pub fn rank(&self) -> u8 {
        static LOOKS_AT_NOTHING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\s*(true|:|exit 0|(echo|printf)\b[^|;&`$]*)?\s*$").expect("valid")
        });
        static CANNOT_FAIL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(\|\||;)\s*(true|:|exit 0|echo\b[^|;&]*)\s*$").expect("valid"));
        let command = self.command();
        match self {
            _ if LOOKS_AT_NOTHING.is_match(&command) => 0,
            Self::Prints { .. } => 4,
            _ if CANNOT_FAIL.is_match(&command) => 0,
            Self::Runs(_) => 3,
            Self::Compiles(_) => 2,
            Self::Exists(_) => 1,
        }
    }

    /// Whether this expects other output than `earlier` did.
    pub fn expects_otherwise(&self, earlier: &Self) -> bool {
        matches!((self, earlier), (Self::Prints { text, .. }, Self::Prints { text: was, .. }) if text != was)
    }

    /// What is wrong, going by the output of its command.
    pub fn failure(&self, output: &Output) -> Option<String> {
        let printed = output.text();
        let printed = printed.trim();
        match (self, output.exit_code) {
            (_, None) => Some(format!("it timed out\n{printed}")),
            (Self::Prints { text, .. }, Some(0)) if printed != text.trim() => {
                Some(format!("it printed:\n{printed}"))
            }
            (_, Some(0)) => None,
            (_, Some(code)) => Some(format!("it exited with code {code}\n{printed}")),
        }
    }
}

impl std::fmt::Display for Check {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exists(path) => write!(f, "`{path}` exists"),
            Self::Compiles(command) => write!(f, "`{command}` compiles"),
            Self::Runs(command) => write!(f, "`{command}` succeeds"),
            Self::Prints { command, text } => write!(f, "`{command}` prints {text:?}"),
        }
    }
}

/// A graded oracle's last `score: N` line.
pub fn score(output: &Output) -> Option<f64> {
    let read = |line: &str| line.trim().strip_prefix("score:")?.trim().parse::<f64>().ok();
    output.text().lines().rev().find_map(read).filter(|score| score.is_finite())
}
