//! Reading the text files that people edit, and writing files that survive a kill.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::{Context, Error, Result};

const MAX_TEXT_BYTES: u64 = 64 << 20;

/// Drops a byte-order mark and turns CRLF into LF.
pub fn clean_text(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes));
    if read.context(format_args!("cannot read {}", path.display()))? as u64 > MAX_TEXT_BYTES {
        return Err(Error::new(format!("{} is over 64 MiB", path.display()))
            .hint("check that it is the right file, or split it"));
    }
    let text = String::from_utf8(bytes).context(path.display()).hint("save the file as UTF-8")?;
    Ok(clean_text(&text))
}

/// Replaces `path` whole or not at all, creating its folder if needed.
pub fn write_atomic(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(content.as_ref())?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().context(format_args!("cannot write {}", path.display()))
}
