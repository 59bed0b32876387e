//! Dev, Val, Test and the guards: the lists, how they are dealt, and their seal.

mod deal;
mod labels;
mod seal;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use deal::{SplitConfig, Target, deal};
pub use labels::{Bucket, read_labels};
pub use seal::{Opening, Seal};

use crate::error::{Context, Error, Result};
use crate::files::{read_text, write_atomic};
use crate::task::TaskSet;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splits {
    pub dev: Vec<String>,
    pub val: Vec<String>,
    pub test: Vec<String>,
    pub guard: Vec<String>,
}

impl Splits {
    /// `None` until a list names a task. A missing file is an empty list.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let list = |name| {
            let path = list_path(folder, name);
            if path.exists() { read_ids(&path) } else { Ok(Vec::new()) }
        };
        let splits =
            Self { dev: list("dev")?, val: list("val")?, test: list("test")?, guard: list("guard")? };
        Ok((splits != Self::default()).then_some(splits))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        self.lists().into_iter().try_for_each(|(name, ids)| {
            write_atomic(&list_path(folder, name), ids.iter().map(|id| format!("{id}\n")).collect::<String>())
        })
    }

    pub fn lists(&self) -> [(&'static str, &[String]); 4] {
        [("dev", &self.dev), ("val", &self.val), ("test", &self.test), ("guard", &self.guard)]
    }

    pub fn sizes(&self) -> BTreeMap<&'static str, usize> {
        self.lists().into_iter().map(|(name, ids)| (name, ids.len())).collect()
    }

    pub fn name_of(&self, id: &str) -> Option<&'static str> {
        self.lists()
            .into_iter()
            .find(|(_, ids)| ids.binary_search_by(|listed| listed.as_str().cmp(id)).is_ok())
            .map(|(name, _)| name)
    }

    /// Every id is a task, no task is in two lists, and there is something to learn from and to judge by.
    pub fn validate(&self, tasks: &TaskSet) -> Result<()> {
        let mut seen = BTreeMap::new();
        for (name, ids) in self.lists() {
            if ids.is_empty() && name != "guard" {
                return Err(Error::new(format!("splits/{name}.txt names no task")).hint(
                    "list at least one task id in it, or deal the splits anew with `evolve split --force`",
                ));
            }
            for id in ids {
                tasks.get(id).context(format_args!("splits/{name}.txt"))?;
                if let Some(other) = seen.insert(id, name) {
                    return Err(Error::new(format!(
                        "{id} is in both splits/{other}.txt and splits/{name}.txt"
                    ))
                    .hint("keep each task in one list"));
                }
            }
        }
        Ok(())
    }
}

impl std::fmt::Display for Splits {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Dev {}, Val {}, Test {}, guards {}",
            self.dev.len(),
            self.val.len(),
            self.test.len(),
            self.guard.len()
        )
    }
}

fn list_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.txt"))
}

/// One id per line, returned sorted and once each.
pub fn read_ids(path: &Path) -> Result<Vec<String>> {
    let mut ids: Vec<String> = content_lines(&read_text(path)?).map(|(_, id)| id.to_owned()).collect();
    ids.sort();
    ids.dedup();
    Ok(ids)
}

/// Numbered lines, without stray spaces, blank lines or `#` comments.
fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let content =
        text.split(['\n', '\r']).map(|line| line.split_once('#').map_or(line, |(content, _)| content).trim());
    (1..).zip(content).filter(|(_, line)| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_as_people_save_it_reads_like_a_clean_one() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("val.txt"), "\u{feff}b \r\n\r\n# mine\r\n\ta  # slow\r\nb")
            .unwrap();
        assert_eq!(Splits::read(folder.path()).unwrap().unwrap().val, ["a", "b"]);
    }
}
