//! File contents by their digest, and the journal on disk from which a run resumes.

use std::collections::HashMap;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::log::Entry;
use crate::digest;
use crate::error::{Context, Result};
use crate::files::write_atomic;
use crate::format::check_version;

const VERSION: u32 = 1;
const LOG: &str = "log.jsonl";

/// The entries of one try, which are kept together or not at all.
#[derive(Serialize, Deserialize)]
struct Line {
    format: u32,
    entries: Vec<Entry>,
}

#[derive(Default)]
pub struct Store {
    contents: HashMap<String, Vec<u8>>,
    pub bytes: u64,
    journal: Option<(PathBuf, std::fs::File)>,
    unsaved: Vec<String>,
}

impl Store {
    /// Also gives what an earlier run has logged.
    pub fn with_journal(folder: &Path) -> Result<(Self, Vec<Entry>)> {
        let open = || -> Result<_> {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let log = std::fs::File::options().create(true).append(true).open(folder.join(LOG))?;
            log.try_lock().context("the same job is already running")?;
            let (text, mut store, mut entries) =
                (std::fs::read(folder.join(LOG))?, Self::default(), Vec::new());
            // A crash may have left half a line.
            let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            log.set_len(whole as u64)?;
            for line in serde_json::Deserializer::from_slice(&text[..whole]).into_iter::<Line>() {
                let line = line?;
                check_version("journal", line.format, VERSION)?;
                entries.extend(line.entries);
            }
            for file in folder.read_dir()? {
                let file = file?;
                if file.file_name() != LOG {
                    store.add(std::fs::read(file.path())?);
                }
            }
            Ok((Self { journal: Some((folder.to_owned(), log)), unsaved: Vec::new(), ..store }, entries))
        };
        open()
            .context(format_args!("cannot use {}", folder.display()))
            .hint("remove it to start the job afresh")
    }

    pub fn add(&mut self, content: Vec<u8>) -> String {
        let id = digest::of(&content)[..32].to_owned();
        if !self.contents.contains_key(&id) {
            self.bytes += content.len() as u64;
            self.contents.insert(id.clone(), content);
            self.unsaved.push(id.clone());
        }
        id
    }

    pub fn get(&self, id: &str) -> Option<&[u8]> {
        self.contents.get(id).map(Vec::as_slice)
    }

    /// A resumed job starts from the same files, so those need no copy.
    pub fn skip_saving(&mut self) {
        self.unsaved.clear();
    }

    pub fn save(&mut self, entries: Vec<Entry>) -> Result<()> {
        let unsaved = std::mem::take(&mut self.unsaved);
        let Some((folder, log)) = self.journal.as_mut().filter(|_| !entries.is_empty()) else {
            return Ok(());
        };
        unsaved.iter().try_for_each(|id| write_atomic(&folder.join(id), &self.contents[id]))?;
        let line = serde_json::to_string(&Line { format: VERSION, entries })? + "\n";
        log.write_all(line.as_bytes()).and_then(|()| log.sync_data()).context(folder.display())
    }
}
