//! Triage buckets, and the file in which users give their own.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::task::TaskSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bucket {
    /// A target: dealt into Dev, Val or Test.
    Learnable,
    Floor,
    /// A guard.
    Saturated,
    Invalid,
}

/// Each line holds a task id and its bucket, apart by spaces, a tab, a comma or a semicolon.
pub fn read_labels(path: &Path, tasks: &TaskSet) -> Result<BTreeMap<String, Bucket>> {
    let mut labels = BTreeMap::new();
    let text = read_text(path)?;
    let separator = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"');
    for (position, (number, line)) in super::content_lines(&text).enumerate() {
        let place = format!("{} line {number}", path.display());
        let line = line.trim_matches(separator);
        let (id, word) = line.rsplit_once(separator).unwrap_or((line, ""));
        let (id, word) = (id.trim_matches(separator), word.to_lowercase());
        if line.is_empty() || (position == 0 && matches!(word.as_str(), "bucket" | "label")) {
            continue;
        }
        let Ok(bucket) = serde_json::from_value(word.into()) else {
            return Err(Error::new(format!("{place}: cannot read `{line}`"))
                .hint("give a task id, then learnable, floor, saturated or invalid"));
        };
        tasks.get(id).context(&place)?;
        if labels.insert(id.to_owned(), bucket).is_some_and(|earlier| earlier != bucket) {
            return Err(
                Error::new(format!("{place}: {id} already has another bucket")).hint("label each task once")
            );
        }
    }
    Ok(labels)
}
