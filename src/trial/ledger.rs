//! Everything that was paid for, in SQLite: trials, their conditions, and the teacher's replies.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Conditions, Key, Purpose, Status, Trial};
use crate::error::{Context, Error, Result};
use crate::format::{check_version, label};

pub const FILE: &str = "ledger.sqlite";
pub const TRACES: &str = "traces";
const VERSION: u32 = 1;
const SCHEMA: &str = "
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS trials (
        id TEXT NOT NULL UNIQUE, key TEXT NOT NULL, retry INTEGER NOT NULL,
        task TEXT NOT NULL, harness TEXT NOT NULL, conditions TEXT NOT NULL, student TEXT NOT NULL,
        purpose TEXT NOT NULL, status TEXT NOT NULL, student_ms INTEGER NOT NULL, wall_ms INTEGER NOT NULL,
        outage INTEGER NOT NULL DEFAULT 0, record TEXT NOT NULL, UNIQUE (key, retry));
    CREATE INDEX IF NOT EXISTS trials_by_harness ON trials (harness, purpose, task);
    CREATE INDEX IF NOT EXISTS trials_by_student ON trials (student, status, wall_ms);
    CREATE INDEX IF NOT EXISTS trials_by_purpose ON trials (purpose, status, student_ms);
    CREATE TABLE IF NOT EXISTS conditions (digest TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, record TEXT NOT NULL);
    PRAGMA user_version = 1;
    COMMIT;";

/// An attempt is given up after its first try and two retries.
const TRIES: u32 = 3;

pub struct Ledger {
    database: Mutex<Connection>,
    folder: PathBuf,
}

/// Where an attempt stands.
pub(super) enum Standing {
    Settled(Box<Trial>),
    Due { retry: u32 },
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Totals {
    pub trials: u32,
    pub invalid: u32,
    pub student_seconds: f64,
}

impl Ledger {
    pub fn open(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).context(format_args!("cannot make {}", folder.display()))?;
        let connect = || -> Result<(Connection, u32)> {
            let database = Connection::open(folder.join(FILE))?;
            database.busy_timeout(Duration::from_secs(30))?;
            database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
            let version = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if version == 0 {
                database.execute_batch(SCHEMA)?;
            }
            Ok((database, version))
        };
        let (database, version) = connect()
            .context(format_args!("cannot open {}", folder.join(FILE).display()))
            .hint("if it is damaged, move the archive folder away and run `evolve archive restore FILE`")?;
        check_version("ledger", version, VERSION)?;
        Ok(Self { database: Mutex::new(database), folder: folder.to_owned() })
    }

    fn database(&self) -> MutexGuard<'_, Connection> {
        self.database.lock().expect("no query panics")
    }

    fn records<T: DeserializeOwned>(&self, query: &str, values: impl Params) -> Result<Vec<T>> {
        let database = self.database();
        let mut statement = database.prepare_cached(query)?;
        let rows = statement.query_map(values, |row| row.get::<_, String>(0))?;
        rows.map(|row| Ok(serde_json::from_str(&row?)?))
            .collect::<Result<_>>()
            .context("cannot read the ledger")
    }

    pub fn trace_path(&self, trial: &str) -> PathBuf {
        self.folder.join(TRACES).join(&trial[..2]).join(format!("{trial}.jsonl"))
    }

    pub(super) fn standing(&self, key: &Key) -> Result<Standing> {
        let key = key.digest();
        let (tries, counted): (u32, u32) = self
            .database()
            .prepare_cached("SELECT count(*), count(*) FILTER (WHERE NOT outage) FROM trials WHERE key = ?")?
            .query_row([&key], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let last: Option<Trial> = self
            .records("SELECT record FROM trials WHERE key = ? ORDER BY retry DESC LIMIT 1", [&key])?
            .pop();
        Ok(match last {
            Some(trial) if trial.status != Status::Invalid || counted >= TRIES => {
                Standing::Settled(Box::new(trial))
            }
            _ => Standing::Due { retry: tries },
        })
    }

    pub(super) fn add(&self, trial: &Trial, conditions: &Conditions) -> Result<()> {
        let add = || -> Result<()> {
            let mut database = self.database();
            let transaction = database.transaction()?;
            let key = &trial.key;
            transaction.execute(
                "INSERT OR IGNORE INTO conditions VALUES (?, ?)",
                [&key.conditions, &serde_json::to_string(conditions)?],
            )?;
            transaction.execute(
                "INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?)",
                params![
                    trial.id,
                    key.digest(),
                    trial.retry,
                    key.task,
                    key.harness,
                    key.conditions,
                    // Only live trials say how long a trial takes.
                    if trial.replay.is_none() { conditions.student_digest() } else { String::new() },
                    label(&key.purpose),
                    label(&trial.status),
                    (trial.spent().student_seconds() * 1000.0).round() as i64,
                    trial.spent().wall_ms as i64,
                    serde_json::to_string(trial)?,
                ],
            )?;
            Ok(transaction.commit()?)
        };
        add().context("cannot write to the ledger").hint("free some disk space, then run the command again")
    }

    /// Gives an attempt its tries back, as they failed in an outage of the whole rig.
    pub(super) fn excuse(&self, key: &Key) -> Result<()> {
        self.database()
            .execute("UPDATE trials SET outage = 1 WHERE key = ? AND status = 'invalid'", [key.digest()])?;
        Ok(())
    }

    pub fn trial(&self, id_prefix: &str) -> Result<Trial> {
        let query = "SELECT record FROM trials WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 2";
        let mut found: Vec<Trial> = self.records(query, [id_prefix])?;
        match (found.pop(), found.is_empty()) {
            (Some(trial), true) => Ok(trial),
            (Some(_), false) => {
                Err(Error::new(format!("several trials begin with {id_prefix}")).hint("give more of the id"))
            }
            (None, _) => Err(Error::new(format!("no trial is called {id_prefix}"))
                .hint("`evolve show H --trials` lists a harness's trials")),
        }
    }

    /// Oldest first, invalid tries included.
    pub fn trials_of(&self, harness: &str) -> Result<Vec<Trial>> {
        self.records("SELECT record FROM trials WHERE harness = ? ORDER BY rowid", [harness])
    }

    /// Every trial but the task checks, oldest first, invalid tries included.
    pub fn trials(&self) -> Result<Vec<Trial>> {
        self.records("SELECT record FROM trials WHERE purpose != 'check' ORDER BY rowid", [])
    }

    pub fn conditions(&self, digest: &str) -> Result<Conditions> {
        Ok(self
            .records("SELECT record FROM conditions WHERE digest = ?", [digest])?
            .pop()
            .unwrap_or_default())
    }

    /// The conditions that a harness has met a task under, the latest first.
    pub(super) fn conditions_met(&self, harness: &str, purpose: Purpose, task: &str) -> Result<Vec<String>> {
        let query = "SELECT json_quote(conditions) FROM trials
            WHERE harness = ? AND purpose = ? AND task = ? AND status != 'invalid'
            GROUP BY conditions ORDER BY max(rowid) DESC";
        self.records(query, [harness, &label(&purpose), task])
    }

    /// The mean seconds of a valid live trial with this student and these limits, in any sandbox.
    pub fn mean_seconds(&self, student_digest: &str) -> Result<Option<f64>> {
        let query =
            "SELECT avg(wall_ms) / 1000 FROM trials WHERE student = ? AND status IN ('passed', 'failed')";
        Ok(self.database().prepare_cached(query)?.query_row([student_digest], |row| row.get(0))?)
    }

    /// Every trial but the task checks.
    pub fn totals(&self) -> Result<Totals> {
        let query = "SELECT count(*), count(*) FILTER (WHERE status = 'invalid'), total(student_ms) / 1000 FROM trials WHERE purpose != 'check'";
        let totals = |row: &rusqlite::Row| {
            Ok(Totals { trials: row.get(0)?, invalid: row.get(1)?, student_seconds: row.get(2)? })
        };
        Ok(self.database().query_row(query, [], totals)?)
    }

    /// A value that must outlive a kill, such as a teacher's reply.
    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let record: Option<String> = self
            .database()
            .query_row("SELECT record FROM notes WHERE name = ?", [name], |row| row.get(0))
            .optional()?;
        Ok(record.map(|record| serde_json::from_str(&record)).transpose()?.flatten())
    }

    pub fn set_note<T: Serialize>(&self, name: &str, value: Option<&T>) -> Result<()> {
        self.database()
            .execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [name, &serde_json::to_string(&value)?])?;
        Ok(())
    }

    /// Writes a consistent copy, even during a run.
    pub fn snapshot(&self, to: &Path) -> Result<()> {
        self.database().execute("VACUUM INTO ?", [to.to_string_lossy()]).context("cannot copy the ledger")?;
        Ok(())
    }
}
