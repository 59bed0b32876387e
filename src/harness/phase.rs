//! The phases of an evolution, and the things that a block can do.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A block has the powers of its own phase only, so that a gain can be put down to one kind of change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Phase {
    /// Prompt and control.
    A,
    /// Tools.
    B,
    /// Memory.
    C,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Phase {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "A" | "a" => Ok(Self::A),
            "B" | "b" => Ok(Self::B),
            "C" | "c" => Ok(Self::C),
            other => Err(format!("`{other}` is not a phase; use A, B or C")),
        }
    }
}

/// What a block did when it acted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Prompt,
    BlockCall,
    Steer,
    RefuseStop,
    Stop,
    /// Offered a tool once the trial was under way.
    AddTool,
    RunTool,
    RewriteArguments,
    ShapeResult,
    Exec,
    EditContext,
}
