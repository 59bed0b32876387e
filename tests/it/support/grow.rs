//! Makes a large ledger out of a small one.

use std::path::Path;

use evolve::digest;
use evolve::error::Result;
use evolve::trial::{Ledger, ledger};

/// Copies the trials, as other tasks, until there are `trials`. Each trace goes through `vary`.
/// Returns the bytes of all the traces.
pub fn grow_ledger(archive: &Path, trials: usize, mut vary: impl FnMut(&str) -> String) -> Result<usize> {
    let ledger = Ledger::open(archive)?;
    let (seeds, mut bytes) = (ledger.trials()?, 0);
    let mut database = rusqlite::Connection::open(archive.join(ledger::FILE))?;
    let transaction = database.transaction()?;
    for index in seeds.len()..trials {
        let (seed, id) = (&seeds[index % seeds.len()], &digest::of(index.to_string())[..12]);
        let task = format!("{}-copy-{}", seed.key.task, index / seeds.len());
        transaction.execute(
            "INSERT INTO trials (id, key, retry, task, harness, conditions, student, purpose, status, student_ms, wall_ms, record)
             SELECT ?1, ?1, retry, ?2, harness, conditions, student, purpose, status, student_ms, wall_ms,
                    json_set(record, '$.id', ?1, '$.task', ?2, '$.task_digest', ?2) FROM trials WHERE id = ?3",
            [id, &task, &seed.id],
        )?;
        let trace = std::fs::read_to_string(ledger.trace_path(&seed.id))?;
        let trace = vary(&trace);
        let path = ledger.trace_path(id);
        std::fs::create_dir_all(path.parent().expect("a trace has a folder"))?;
        std::fs::write(path, &trace)?;
        bytes += trace.len();
    }
    transaction.commit()?;
    Ok(bytes)
}
