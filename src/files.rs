//! Reading the text files that people edit, and writing files that survive a kill.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::{Context, Result};

/// Drops a byte-order mark and turns CRLF into LF.
pub fn clean_text(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).context(format_args!("cannot read {}", path.display()))?;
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
