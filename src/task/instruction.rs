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

/// Splits a Markdown file into the YAML between its `---` lines and the rest.
pub fn front_matter(text: &str) -> Option<(&str, &str)> {
    let mut lines = text.trim_start().split_inclusive('\n');
    let rest = &text.trim_start()[lines.next().filter(|line| line.trim() == "---")?.len()..];
    let length: usize = lines.take_while(|line| line.trim_end() != "---").map(str::len).sum();
    let (yaml, rest) = rest.split_at(length);
    Some((yaml, rest.strip_prefix("---")?))
}

/// The part of a SkillsBench `task.md` that is meant for the agent.
pub fn prompt(body: &str) -> String {
    let heading = |line: &str| line.trim().to_lowercase().strip_prefix("## ").map(|it| it.trim().to_owned());
    let is_reserved = |line: &&str| {
        heading(line).is_some_and(|name| {
            ["prompt", "user-persona"].contains(&&*name)
                || name.starts_with("role:")
                || name.starts_with("scene:")
        })
    };
    let start = body.lines().position(|line| heading(line).as_deref() == Some("prompt"));
    let lines = body.lines().skip(start.map_or(0, |heading| heading + 1));
    strip_canary(&lines.take_while(|line| !is_reserved(line)).collect::<Vec<_>>().join("\n"))
}
