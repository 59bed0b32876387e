//! The purpose of a trial in a comparison.

use serde::{Deserialize, Serialize};

/// One side of one comparison. No other side or comparison shares its trials, so both sides are always fresh.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Lane {
    pub comparison: u32,
    pub side: u32,
}

impl From<Lane> for String {
    fn from(Lane { comparison, side }: Lane) -> Self {
        format!("compare-{comparison:08x}-{side}")
    }
}

impl TryFrom<String> for Lane {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let read = || {
            let (comparison, side) = word.strip_prefix("compare-")?.split_once('-')?;
            Some(Self { comparison: u32::from_str_radix(comparison, 16).ok()?, side: side.parse().ok()? })
        };
        read().ok_or_else(|| format!("`{word}` is not a trial's purpose"))
    }
}
