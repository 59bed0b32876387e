//! The archive that holds Node and Pi.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};

const VARIABLE: &str = "EVOLVE_PI";
const DEFAULT_PATH: &str = ".tools/pi.tar";

/// What `scripts/install-pi.sh` packs.
#[derive(Debug, Clone)]
pub struct Kit {
    pub path: PathBuf,
    /// Such as "Pi 1.12.0 on Node 26.10.0".
    pub version: String,
}

impl Kit {
    /// Looks where `EVOLVE_PI` points, or else in the current folder and in the source that this was built from.
    pub fn find() -> Result<Self> {
        let usual =
            [Path::new(DEFAULT_PATH).into(), Path::new(env!("CARGO_MANIFEST_DIR")).join(DEFAULT_PATH)];
        let named = std::env::var_os(VARIABLE).map(PathBuf::from);
        let found = named.or_else(|| usual.into_iter().find(|path| path.is_file()));
        let kit = found.ok_or_else(|| Error::new("Pi is not installed")).and_then(Self::open);
        kit.hint(format!(
            "run scripts/install-pi.sh in evolve's source, and set {VARIABLE} to the file that it names"
        ))
    }

    fn open(path: PathBuf) -> Result<Self> {
        let read = || -> Result<String> {
            let mut archive = tar::Archive::new(std::fs::File::open(&path)?);
            let first = archive.entries()?.next().transpose().ok().flatten();
            let first = first.filter(|entry| *entry.path_bytes() == *b"VERSION");
            let mut version = String::new();
            first
                .ok_or_else(|| Error::new("it is not a packed Pi"))?
                .take(200)
                .read_to_string(&mut version)?;
            Ok(version.trim().into())
        };
        let version = read().context(format_args!("cannot read {}", path.display()))?;
        Ok(Self { path, version })
    }
}
