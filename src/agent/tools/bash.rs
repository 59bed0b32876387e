//! The `bash` tool.

use super::{Arguments, Failure, MAX_LINES, ToolOutput, Tools, own};
use crate::sandbox::Command;

impl Tools<'_> {
    pub(super) async fn bash(&mut self, arguments: Arguments<'_>) -> Result<ToolOutput, Failure> {
        let output = self.exec(Command::new(arguments.text("command"))).await?;
        let printed = String::from_utf8_lossy(&output.bytes);
        let shown = tail(&printed, self.max_bytes);
        let mut sections = vec![shown.trim_end().to_owned()];
        if shown.len() < printed.len() {
            let mut note = format!("[Only the end of {} bytes of output is shown.", output.total_bytes);
            self.saved_outputs += 1;
            let log = format!("/tmp/bash-output-{}.log", self.saved_outputs);
            let save = Command { stdin: output.bytes.clone(), ..own(format!("cat > {log}")) };
            if self.exec(save).await?.exit_code == Some(0) {
                note += &format!(" More is in {log}.");
            }
            sections.push(note + "]");
        }
        match output.exit_code {
            Some(0) => {}
            Some(code) => sections.push(format!("Command exited with code {code}")),
            None => sections.push(self.timed_out()),
        }
        sections.retain(|section| !section.is_empty());
        let text = if sections.is_empty() { "(no output)".into() } else { sections.join("\n\n") };
        Ok(ToolOutput {
            text,
            is_error: output.exit_code != Some(0),
            exit_code: output.exit_code,
            terminate: false,
        })
    }
}

/// The whole lines at the end of `text` that fit the limits, or the end of its last line if none does.
fn tail(text: &str, max_bytes: usize) -> &str {
    let starts = text.trim_end_matches('\n').rmatch_indices('\n').map(|(at, _)| at + 1).chain([0]);
    let start = starts.take(MAX_LINES).take_while(|start| text.len() - start <= max_bytes).last();
    &text[start.unwrap_or_else(|| text.ceil_char_boundary(text.len() - max_bytes))..]
}
