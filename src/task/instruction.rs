//! The text that the agent is given.

/// Drops the comment lines at the top that mark a task as benchmark data, as Harbor does.
pub fn strip_canary(text: &str) -> String {
    let is_canary = |line: &&str| {
        let line = line.trim();
        let is_comment = line.starts_with('#') || (line.starts_with("<!--") && line.ends_with("-->"));
        is_comment && line.to_lowercase().contains("canary")
    };
    let is_blank = |line: &&str| line.trim().is_empty();
    let lines: Vec<_> =
        text.lines().skip_while(is_blank).skip_while(is_canary).skip_while(is_blank).collect();
    lines.join("\n").trim_end().to_owned()
}
