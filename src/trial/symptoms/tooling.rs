//! The symptoms that better tools could cure: phase B's.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::error_classes;
use crate::agent::{Limits, Step};
use crate::trial::shell::{self, Token};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tooling {
    pub failed_edits: u32,
    /// Times that a file of several lines, seen or written earlier, was replaced by under half as much text.
    pub shrunk_files: u32,
    pub long_outputs: u32,
    /// Calls that failed in the same way as the call before.
    pub repeated_errors: u32,
}

/// What a call reveals of a file's whole content.
enum Content<'a> {
    Shown(&'a str),
    Replaced(&'a str, String),
}

impl Tooling {
    pub(super) fn of(steps: &[Step], limits: Limits) -> Self {
        // A student that is given few turns is small, and less output floods it.
        let long = (limits.turns as usize * 100).clamp(1000, 8000);
        let errors = error_classes(steps);
        let mut tooling = Self::default();
        let mut last_error = None;
        let mut sizes: HashMap<&str, usize> = HashMap::new();
        let size_if_several_lines = |text: &str| if text.trim().contains('\n') { text.len() } else { 0 };
        for (index, step) in steps.iter().enumerate() {
            let Step::Tool { name, arguments, output, is_error, blocked_by: None, .. } = step else {
                continue;
            };
            let error = errors.get(&index);
            tooling.repeated_errors += u32::from(error.is_some() && error == last_error);
            last_error = error;
            tooling.long_outputs += u32::from(output.len() > long);
            if *is_error {
                tooling.failed_edits += u32::from(edits_in_place(name, arguments, output));
                continue;
            }
            match content(name, arguments) {
                Some(Content::Shown(path)) => drop(sizes.insert(path, size_if_several_lines(output))),
                Some(Content::Replaced(path, text)) => {
                    let before = sizes.insert(path, size_if_several_lines(&text)).unwrap_or(0);
                    tooling.shrunk_files += u32::from(text.len() * 2 < before);
                }
                None => {}
            }
        }
        tooling
    }
}

fn text<'a>(arguments: &'a Map<String, Value>, key: &str) -> &'a str {
    arguments.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn edits_in_place(tool: &str, arguments: &Map<String, Value>, output: &str) -> bool {
    let in_place = |token: &Token| matches!(token, Token::Word(flag) if flag.starts_with("-i"));
    let sed_failed = output.lines().any(|line| line.starts_with("sed: "));
    matches!(tool, "edit" | "edit_lines")
        || sed_failed && shell::tokens(text(arguments, "command")).iter().any(in_place)
}

fn content<'a>(tool: &str, arguments: &'a Map<String, Value>) -> Option<Content<'a>> {
    match (tool, shell::tokens(text(arguments, "command").trim()).as_slice()) {
        ("read", _) => Some(Content::Shown(text(arguments, "path"))),
        ("write", _) => Some(Content::Replaced(text(arguments, "path"), text(arguments, "content").into())),
        ("bash", [Token::Program("cat"), Token::Word(path)]) => Some(Content::Shown(path)),
        (
            "bash",
            [Token::Program("echo" | "printf"), words @ .., Token::Redirect(">"), Token::Word(path)],
        ) => {
            let literal = |token: &Token<'a>| match token {
                Token::Word(word) if !word.contains(['$', '`']) => Some(*word),
                _ => None,
            };
            Some(Content::Replaced(path, words.iter().map(literal).collect::<Option<Vec<_>>>()?.join(" ")))
        }
        _ => None,
    }
}
