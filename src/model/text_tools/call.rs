//! Reading a tool call out of a reply's text.

use std::ops::Range;

use serde_json::{Map, Value};

use super::block::{self, Block, HereDocument};
use crate::model::ToolSpec;

/// The tool that shell blocks call.
pub const SHELL: &str = "bash";
/// The label of a block that calls any other tool.
pub const LABEL: &str = "tool";
/// The agent's file tools. Their names explain them, and most are shell commands too.
pub const FILE_TOOLS: [&str; 6] = ["read", "edit", "write", "grep", "find", "ls"];

const SHELL_LABELS: [&str; 7] = ["", "bash", "sh", "shell", "zsh", "console", "terminal"];

pub struct Call {
    pub span: Range<usize>,
    pub is_whole: bool,
    pub name: String,
    pub arguments: Map<String, Value>,
    pub fault: Option<String>,
    pub repairs: Vec<&'static str>,
}

pub fn first(text: &str, tools: &[ToolSpec]) -> Option<Call> {
    block::all(text).find_map(|block| read(&block, tools))
}

fn read(block: &Block, tools: &[ToolSpec]) -> Option<Call> {
    let tool_named = |name: &str| tools.iter().find(|tool| tool.name == name);
    let is_shell = SHELL_LABELS.iter().any(|label| label.eq_ignore_ascii_case(block.label));
    // JSON and XML in an unlabelled block are left to `repair`.
    if is_shell && block.body.is_empty() || block.label.is_empty() && block.body.starts_with(['{', '<']) {
        return None;
    }
    let name_length = block.body.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    let (word, rest) = block.body.split_at(name_length.unwrap_or(block.body.len()));
    let rest = rest.trim_start();
    let is_command = word == SHELL || FILE_TOOLS.contains(&word);
    let has_arguments =
        rest.starts_with('(') || rest.strip_prefix('{').is_some_and(|rest| rest.contains("\":"));

    let mut call = Call {
        span: block.span.clone(),
        is_whole: block.is_whole,
        name: word.to_owned(),
        arguments: Map::new(),
        fault: None,
        repairs: Vec::new(),
    };
    let arguments =
        if block.label == LABEL || is_shell && tool_named(word).is_some() && (has_arguments || !is_command) {
            arguments(rest, tool_named(word))
        } else if is_shell && tool_named(SHELL).is_some() {
            call.name = SHELL.into();
            let command = without_prompts(&block.body).inspect(|_| call.repairs.push("shell_prompt"));
            Some(Map::from_iter([("command".into(), command.unwrap_or_else(|| block.body.clone()).into())]))
        } else {
            let tool = tool_named(block.label)?;
            call.name.clone_from(&tool.name);
            arguments(&block.body, Some(tool))
        };
    match arguments {
        Some(arguments) => call.arguments = arguments,
        None => call.fault = Some(format!("The arguments of {} must be one JSON object.", call.name)),
    }
    Some(call)
}

/// Reads `{"path": "a"}`, or values in the order of the tool's parameters: `("a", 3)`, `"a"`, `a`, or none.
fn arguments(text: &str, tool: Option<&ToolSpec>) -> Option<Map<String, Value>> {
    let list = text.strip_circumfix('(', ')').unwrap_or(text);
    let bare_words = || (!text.starts_with(['{', '('])).then(|| words(text, tool));
    let values: Vec<Value> = serde_json::from_str(&format!("[{list}]")).ok().or_else(bare_words)?;
    if let [Value::Object(named)] = values.as_slice() {
        return Some(named.clone());
    }
    let parameters = tool.and_then(|tool| tool.parameters["properties"].as_object());
    let names: Vec<String> = parameters.into_iter().flat_map(Map::keys).cloned().collect();
    (values.len() <= names.len()).then(|| names.into_iter().zip(values).collect())
}

/// A harness's tool may be written like a shell command: a word for each parameter, and the rest for the last.
fn words(mut text: &str, tool: Option<&ToolSpec>) -> Vec<Value> {
    let added = tool.filter(|tool| tool.name != SHELL && !FILE_TOOLS.contains(&tool.name.as_str()));
    let Some(parameters) = added.and_then(|tool| tool.parameters["properties"].as_object()) else {
        return vec![text.into()];
    };
    let mut values = Vec::new();
    for (place, schema) in (1..).zip(parameters.values()) {
        if text.is_empty() {
            break;
        }
        let mut word = std::mem::take(&mut text);
        if place < parameters.len() {
            word = word.trim_start();
            let quote = word.chars().next().filter(|c| "'\"".contains(*c));
            let closed = quote.and_then(|quote| word[1..].find(quote)).map_or(0, |at| at + 2);
            if let Some((tail, rest)) = word[closed..].split_once(char::is_whitespace) {
                (word, text) = (&word[..closed + tail.len()], rest);
            }
        }
        let unquoted = ['\'', '"']
            .into_iter()
            .find_map(|quote| word.strip_circumfix(quote, quote).filter(|inner| !inner.contains(quote)));
        let word = unquoted.unwrap_or(word);
        let is_scalar = matches!(schema["type"].as_str(), Some("integer" | "number" | "boolean"));
        values.push(
            is_scalar.then(|| serde_json::from_str(word).ok()).flatten().unwrap_or_else(|| word.into()),
        );
    }
    if values.is_empty() { vec![text.into()] } else { values }
}

/// The commands of a block written as a terminal session. Its other lines are output that the model invented.
fn without_prompts(session: &str) -> Option<String> {
    session.strip_prefix("$ ")?;
    let mut document = HereDocument::default();
    let mut commands: Vec<&str> = Vec::new();
    for line in session.lines() {
        let continues = commands.last().is_some_and(|last| last.ends_with(['\\', '|']));
        let continuation = line.strip_prefix("> ");
        if document.holds(continuation.unwrap_or(line)) || continues || continuation.is_some() {
            commands.push(continuation.unwrap_or(line));
        } else {
            commands.extend(line.strip_prefix("$ "));
        }
    }
    Some(commands.join("\n"))
}
