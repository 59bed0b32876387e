//! Everything that was paid for, in SQLite: trials, their conditions, and the teacher's replies.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, ErrorCode, Params, Row, params};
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
        let connect = || -> rusqlite::Result<(Connection, u32)> {
            let database = Connection::open(folder.join(FILE))?;
            database.busy_timeout(Duration::from_secs(30))?;
            database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
            let version = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if version == 0 {
                database.execute_batch(SCHEMA)?;
            }
            Ok((database, version))
        };
        let (database, version) = connect().map_err(explain)?;
        check_version("ledger", version, VERSION)?;
        Ok(Self { database: Mutex::new(database), folder: folder.to_owned() })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&mut self.database.lock().expect("no query panics")).map_err(explain)
    }

    fn row<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.with(|database| database.prepare_cached(query)?.query_row(values, read))
    }

    fn execute(&self, statement: &str, values: impl Params) -> Result<()> {
        self.with(|database| database.execute(statement, values).map(drop))
    }

    fn records<T: DeserializeOwned>(&self, query: &str, values: impl Params) -> Result<Vec<T>> {
        let read = |row: &Row| {
            serde_json::from_str(row.get_ref(0)?.as_str()?)
                .map_err(|error| FromSqlError::Other(error.into()).into())
        };
        self.with(|database| database.prepare_cached(query)?.query_map(values, read)?.collect())
    }

    pub fn trace_path(&self, trial: &str) -> PathBuf {
        self.folder.join(TRACES).join(&trial[..2]).join(format!("{trial}.jsonl"))
    }

    pub(super) fn standing(&self, key: &Key) -> Result<Standing> {
        let key = key.digest();
        let query = "SELECT count(*), count(*) FILTER (WHERE NOT outage) FROM trials WHERE key = ?";
        let (tries, counted): (u32, u32) = self.row(query, [&key], |row| row.try_into())?;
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
        let (record, conditions_record) = (serde_json::to_string(trial)?, serde_json::to_string(conditions)?);
        self.with(|database| {
            let transaction = database.transaction()?;
            let key = &trial.key;
            transaction.execute(
                "INSERT OR IGNORE INTO conditions VALUES (?, ?)",
                [&key.conditions, &conditions_record],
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
                    record,
                ],
            )?;
            transaction.commit()
        })
    }

    /// Gives an attempt its tries back, as they failed in an outage of the whole rig.
    pub(super) fn excuse(&self, key: &Key) -> Result<()> {
        self.execute("UPDATE trials SET outage = 1 WHERE key = ? AND status = 'invalid'", [key.digest()])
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
        self.row(query, [student_digest], |row| row.get(0))
    }

    /// Every trial but the task checks.
    pub fn totals(&self) -> Result<Totals> {
        let query = "SELECT count(*), count(*) FILTER (WHERE status = 'invalid'), total(student_ms) / 1000 FROM trials WHERE purpose != 'check'";
        let (trials, invalid, student_seconds) = self.row(query, [], |row| row.try_into())?;
        Ok(Totals { trials, invalid, student_seconds })
    }

    /// A value that must outlive a kill, such as a teacher's reply.
    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.records("SELECT record FROM notes WHERE name = ?", [name])?.pop().flatten())
    }

    pub fn set_note<T: Serialize>(&self, name: &str, value: Option<&T>) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [name, &serde_json::to_string(&value)?])
    }

    /// Writes a consistent copy, even during a run.
    pub fn snapshot(&self, to: &Path) -> Result<()> {
        self.execute("VACUUM INTO ?", [to.to_string_lossy()])
    }
}

fn explain(error: rusqlite::Error) -> Error {
    let hint = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            "free some disk space, then run the command again"
        }
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "check that you may write to the archive folder, and that its disk has room"
        }
        _ => "if it is damaged, move the archive folder away and run `evolve archive restore FILE`",
    };
    Error::new(format!("cannot use archive/{FILE}: {error}")).hint(hint)
}
