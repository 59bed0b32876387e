//! Stored JSON, each kind with a format version that is checked before anything else is read.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};

/// Something that users keep, and that every later release must open.
pub trait Stored: Serialize + DeserializeOwned {
    const NAME: &'static str;
    const VERSION: u32;

    fn to_json(&self) -> String {
        let stored = Versioned { format: Self::VERSION, content: self };
        serde_json::to_string_pretty(&stored).expect("stored types have string keys") + "\n"
    }

    fn from_json(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let damaged = format!("the {} is damaged", Self::NAME);
        let next_step = "put back a good copy, for instance with `evolve archive restore`";
        let Header { format } = serde_json::from_slice(json).context(&damaged).hint(next_step)?;
        check_version(Self::NAME, format, Self::VERSION)?;
        serde_json::from_slice(json).context(&damaged).hint(next_step)
    }
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    content: &'a T,
}

pub fn check_version(name: &str, found: u32, known: u32) -> Result<()> {
    if found <= known {
        return Ok(());
    }
    Err(Error::new(format!("the {name} has format {found}, and this release reads up to {known}"))
        .hint("upgrade evolve"))
}

/// The word that stands for a unit enum variant in stored files and in output.
pub fn label(variant: &impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(word)) => word,
        _ => unreachable!("labels are taken only of unit variants"),
    }
}

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..9.95 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// Replaces the control characters by which text from a model or a task could drive a terminal.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}
