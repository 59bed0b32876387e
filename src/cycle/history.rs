//! The cycles in the archive, and the names by which harnesses are known.

use std::path::{Path, PathBuf};

use git2::Oid;

use super::record::Evidences;
use super::{Record, TaskEvidence, Verdict};
use crate::archive::tree::{File, Files};
use crate::archive::{self, Archive, MAIN};
use crate::digest;
use crate::error::{Context, Error, Result};
use crate::format::{Stored, label};
use crate::harness::{Harness, Phase};
use crate::project::Project;

const HARNESS: &str = "harness";
const RECORD: &str = "cycle/record.json";
const EVIDENCE: &str = "cycle/evidence.json";
const SHORTEST_PREFIX: usize = 4;

pub struct History {
    archive: Option<Archive>,
    harness_dir: PathBuf,
    /// The commit of the starting harness, made with the first cycle.
    root: Option<Oid>,
    /// In the order in which they ran.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub commit: Oid,
    pub record: Record,
}

#[derive(Debug, Clone)]
pub struct Named {
    pub name: String,
    pub harness: Harness,
}

impl Named {
    pub fn bare() -> Self {
        Self { name: "bare".into(), harness: Harness::bare() }
    }

    /// The names that need no project: `bare`, or a folder.
    pub fn standalone(name: &str) -> Result<Option<Self>> {
        if name == "bare" {
            return Ok(Some(Self::bare()));
        }
        if !Path::new(name).is_dir() {
            return Ok(None);
        }
        let harness = Harness::load(Path::new(name))?;
        // An export of bare is the one harness folder with nothing to load.
        if harness.files().is_empty() && !Path::new(name).join(super::export::EVIDENCE_FILE).exists() {
            return Err(Error::new(format!("the folder {name} holds no harness"))
                .hint("name a folder with AGENTS.md, SYSTEM.md, extensions/ or skills/; the agent with no harness is `bare`"));
        }
        Ok(Some(Self { name: name.to_owned(), harness }))
    }
}

impl History {
    pub fn read(project: &Project) -> Result<Self> {
        let mut history = Self {
            archive: project.archive()?,
            harness_dir: project.harness_dir(),
            root: None,
            entries: Vec::new(),
        };
        let Some(archive) = &history.archive else { return Ok(history) };
        for commit in archive.commits()? {
            match archive.file(commit, RECORD)? {
                Some(json) => history.entries.push(Entry { commit, record: Record::from_json(&json)? }),
                None => history.root = history.root.or(Some(commit)),
            }
        }
        history.entries.sort_by_key(|entry| entry.record.number);
        Ok(history)
    }

    pub fn accepted(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.record.verdict == Verdict::Accepted)
    }

    pub fn entry(&self, cycle: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.record.cycle.eq_ignore_ascii_case(cycle))
    }

    /// `harness/` until the first cycle archives it.
    pub fn start(&self) -> Result<Named> {
        let harness = match self.root {
            Some(root) => self.harness_at(root)?,
            None => Harness::load(&self.harness_dir)?,
        };
        Ok(Named { name: "start".into(), harness })
    }

    pub fn best(&self) -> Result<Named> {
        self.accepted().next_back().map_or_else(|| self.start(), |entry| self.harness_of(entry))
    }

    pub fn resolve(&self, name: &str) -> Result<Named> {
        match name {
            "start" => return self.start(),
            "best" => return self.best(),
            _ => {}
        }
        if let Some(entry) = self.entry(name) {
            return self.harness_of(entry);
        }
        if let Some(named) = Named::standalone(name)? {
            return Ok(named);
        }
        self.by_prefix(name)?.ok_or_else(|| {
            Error::new(format!("no harness is called {name}"))
                .hint("name bare, start, best, a cycle from `evolve lineage`, a hash prefix of 4 or more digits, or a folder")
        })
    }

    fn by_prefix(&self, prefix: &str) -> Result<Option<Named>> {
        let matches = |digest: &str| prefix.len() >= SHORTEST_PREFIX && digest.starts_with(prefix);
        let mut found = vec![Named::bare(), self.start()?];
        found.retain(|named| matches(named.harness.digest()));
        for entry in self.entries.iter().filter(|entry| entry.record.harness.as_deref().is_some_and(matches))
        {
            found.push(self.harness_of(entry)?);
        }
        if found.iter().any(|named| named.harness.digest() != found[0].harness.digest()) {
            return Err(
                Error::new(format!("several harnesses begin with {prefix}")).hint("give more of the hash")
            );
        }
        Ok(found.into_iter().next())
    }

    fn harness_of(&self, entry: &Entry) -> Result<Named> {
        let Record { cycle, harness, .. } = &entry.record;
        let Some(digest) = harness else {
            return Err(Error::new(format!("{cycle} has no harness, as its proposal was refused"))
                .hint(format!("`evolve show {cycle}` says why")));
        };
        let harness = self.harness_at(entry.commit)?;
        if harness.digest() != digest {
            return Err(Error::new(format!(
                "the archived files of {cycle} are not the harness that was measured"
            ))
            .hint("restore the archive from a backup"));
        }
        Ok(Named { name: cycle.clone(), harness })
    }

    fn harness_at(&self, commit: Oid) -> Result<Harness> {
        let files = self.archive().folder(commit, HARNESS)?;
        Harness::from_files(files.into_iter().map(|(path, file)| (path, file.content)).collect())
            .context("the archive")
    }

    fn archive(&self) -> &Archive {
        self.archive.as_ref().expect("a commit comes from an archive")
    }

    /// One of the texts kept with a cycle, such as `brief.md`.
    pub fn text(&self, entry: &Entry, name: &str) -> Result<Option<String>> {
        Ok(self.archive().file(entry.commit, &format!("cycle/{name}"))?.map(String::from_utf8_lossy_owned))
    }

    pub fn evidence(&self, entry: &Entry) -> Result<Vec<TaskEvidence>> {
        Ok(Evidences::from_json(&self.archive().file(entry.commit, EVIDENCE)?.unwrap_or_default())?.tasks)
    }

    pub(super) fn next_cycle(&self, phase: Phase) -> String {
        format!("{phase}{}", self.entries.iter().filter(|entry| entry.record.phase == phase).count() + 1)
    }

    /// Archives the starting harness, unless it already is. From then on `start` no longer follows `harness/`.
    pub(super) fn pin_start(&mut self, archive: &Archive, start: &Harness) -> Result<()> {
        if self.root.is_none() {
            let message = format!("start: the starting harness ({})\n", digest::short(start.digest()));
            self.root = Some(archive.commit(MAIN, None, &harness_files(start), &message)?);
        }
        Ok(())
    }

    /// Commits a cycle on top of the best harness.
    pub(super) fn add(
        &mut self,
        archive: &Archive,
        record: Record,
        harness: &Harness,
        tasks: Vec<TaskEvidence>,
        texts: Vec<(String, String)>,
    ) -> Result<()> {
        let mut files = harness_files(harness);
        files.insert(RECORD.into(), File::plain(record.to_json()));
        files.insert(EVIDENCE.into(), File::plain(Evidences { tasks }.to_json()));
        files.extend(texts.into_iter().map(|(name, text)| (format!("cycle/{name}"), File::plain(text))));
        let (reference, outcome) = match record.reason {
            None => (MAIN.to_owned(), "accepted".to_owned()),
            Some(reason) => (archive::rejected_ref(&record.cycle), format!("rejected ({})", label(&reason))),
        };
        let Record { cycle, detail, rationale, teacher, .. } = &record;
        let path = record.path.as_deref().unwrap_or("no file");
        let message =
            format!("{cycle} {outcome}: {path}\n\n{rationale}\n\nVerdict: {detail}\nTeacher: {teacher}\n");
        let commit =
            archive.commit(&reference, archive.tip(MAIN)?, &files, &crate::format::printable(&message))?;
        self.entries.push(Entry { commit, record });
        Ok(())
    }
}

fn harness_files(harness: &Harness) -> Files {
    harness
        .files()
        .iter()
        .map(|(path, content)| (format!("{HARNESS}/{path}"), File::plain(content.as_slice())))
        .collect()
}
