//! One writing process per project.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use crate::error::{Context, Error, Result};

/// Held on the project's folder itself. The kernel frees it however its holder ends.
pub struct Lock {
    _folder: File,
}

impl Lock {
    pub fn take(root: &Path) -> Result<Self> {
        let folder = File::open(root).context(root.display())?;
        // A reader asking `is_taken` holds the lock for an instant.
        for _ in 0..10 {
            match folder.try_lock() {
                Ok(()) => return Ok(Self { _folder: folder }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the project"),
            }
        }
        Err(Error::new("another evolve process is already running in this project")
            .hint("wait for it or stop it; `evolve status` shows its progress"))
    }

    pub fn is_taken(root: &Path) -> Result<bool> {
        Ok(matches!(File::open(root)?.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
