//! The `read`, `write` and `append` tools.

use super::{Arguments, Failure, MAX_LINES, Tools, head, own};
use crate::sandbox::Command;

/// Reading a pipe or a device would hang or never end.
pub const NEED_FILE: &str = r#"[ -e "$path" ] || fail "No such file: $name"
[ -d "$path" ] && fail "$name is a folder. List it with ls."
[ -f "$path" ] || fail "$name is not a regular file."
[ -r "$path" ] || fail "Permission denied: $name"
"#;

/// Text with a line end at its end, unless it is empty.
pub fn as_lines(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") }
}

impl Tools<'_> {
    pub(super) async fn read(&self, arguments: Arguments<'_>) -> Result<String, Failure> {
        let first = arguments.count("offset").unwrap_or(1);
        let lines = arguments.count("limit").unwrap_or(MAX_LINES);
        let script = format!(
            r#"{}{NEED_FILE}grep -ac '' "$path"; tail -n +{first} "$path" 2>/dev/null | head -n {lines} 2>/dev/null | head -c {}"#,
            arguments.set_path(),
            self.max_bytes + 4,
        );
        let output = self.text(script).await?;
        let (total, text) = output.split_once('\n').unwrap_or_default();
        let total: usize = total.trim().parse().unwrap_or_default();
        if total == 0 {
            return Ok("(empty file)".into());
        }
        if first > total {
            return Err(format!("The file has only {total} lines, so offset {first} is past its end.").into());
        }
        if text.contains('\0') {
            return Err(format!("{} is a binary file. Inspect it with bash.", arguments.path()).into());
        }
        let shown = head(text, self.max_bytes);
        let last = first + shown.lines().count().max(1) - 1;
        Ok(if shown.len() < text.len() && !shown.ends_with('\n') {
            format!("{shown}\n\n[Line {first} of {total} is longer than this. Use bash to see the rest.]")
        } else if last < total {
            format!("{shown}\n[Lines {first}-{last} of {total}. Use offset={} to continue.]", last + 1)
        } else {
            shown.into()
        })
    }

    pub(super) async fn write(&self, arguments: Arguments<'_>) -> Result<String, Failure> {
        let content = arguments.text("content");
        self.store(arguments, ">", content).await?;
        Ok(format!("Wrote {} bytes to {}.", content.len(), arguments.path()))
    }

    pub(super) async fn append(&self, arguments: Arguments<'_>) -> Result<String, Failure> {
        let content = arguments.text("content");
        self.store(arguments, ">>", &as_lines(content)).await?;
        Ok(format!("Added {} bytes to {}.", content.len(), arguments.path()))
    }

    /// Writes in place, so the file keeps its mode and its links.
    pub(super) async fn store(
        &self,
        arguments: Arguments<'_>,
        redirect: &str,
        content: &str,
    ) -> Result<(), Failure> {
        let script = arguments.set_path()
            + r#"[ -d "$path" ] && fail "$name is a folder."
[ -d "${path%/*}/" ] || mkdir -p "${path%/*}" || exit 1
cat "# + redirect
            + r#" "$path""#;
        self.script(Command { stdin: content.into(), ..own(script) }).await.map(drop)
    }
}
