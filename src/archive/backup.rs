//! One gzipped tar file that holds an archive and its splits.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::format::{Stored, now};

const MANIFEST: &str = "backup.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    made_at: String,
}

impl Stored for Manifest {
    const NAME: &'static str = "backup";
    const VERSION: u32 = 1;
}

/// A backup being written. It appears under its name only once finished.
pub struct Writer {
    tar: tar::Builder<GzEncoder<BufWriter<tempfile::NamedTempFile>>>,
    destination: PathBuf,
}

impl Writer {
    pub fn create(destination: &Path) -> Result<Self> {
        if destination.exists() {
            return Err(
                Error::new(format!("{} already exists", destination.display())).hint("name a new file")
            );
        }
        let destination = std::path::absolute(destination)?;
        let file = tempfile::NamedTempFile::new_in(destination.parent().unwrap_or(&destination))
            .context(format_args!("cannot write {}", destination.display()))?;
        let tar = tar::Builder::new(GzEncoder::new(BufWriter::new(file), Compression::fast()));
        let mut writer = Self { tar, destination };
        writer.add_bytes(Path::new(MANIFEST), Manifest { made_at: now() }.to_json().as_bytes())?;
        Ok(writer)
    }

    /// Adds a file or a whole folder, if there is one. A run may be writing meanwhile, so each file is read
    /// before its size is declared, and one that has just gone is passed over.
    pub fn add(&mut self, name: &Path, source: &Path) -> Result<()> {
        let read = if source.is_dir() {
            self.tar.append_dir(name, source)?;
            for entry in std::fs::read_dir(source)? {
                let entry = entry?;
                self.add(&name.join(entry.file_name()), &entry.path())?;
            }
            return Ok(());
        } else {
            std::fs::read(source)
        };
        match read {
            Ok(content) => self.add_bytes(name, &content),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error).context(format_args!("cannot read {}", source.display())),
        }
    }

    fn add_bytes(&mut self, name: &Path, content: &[u8]) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        Ok(self.tar.append_data(&mut header, name, content)?)
    }

    pub fn finish(self) -> Result<()> {
        let file = self.tar.into_inner()?.finish()?.into_inner().map_err(|error| error.into_error())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&self.destination)?;
        Ok(())
    }
}

/// Unpacks a backup into an empty folder, checking its checksum and format.
pub fn unpack(backup: &Path, into: &Path) -> Result<()> {
    let unpack = || -> Result<Vec<u8>> {
        let mut tar = tar::Archive::new(GzDecoder::new(BufReader::new(File::open(backup)?)));
        for entry in tar.entries()? {
            let mut entry = entry?;
            if matches!(entry.header().entry_type(), tar::EntryType::Regular | tar::EntryType::Directory) {
                entry.unpack_in(into)?;
            }
        }
        // The checksum follows the last entry.
        std::io::copy(&mut tar.into_inner(), &mut std::io::sink())?;
        std::fs::read(into.join(MANIFEST)).context(MANIFEST)
    };
    let manifest = unpack()
        .context(format_args!("cannot read the backup {}", backup.display()))
        .hint("name a whole file written by `evolve archive backup`")?;
    Manifest::from_json(&manifest).map(drop)
}
