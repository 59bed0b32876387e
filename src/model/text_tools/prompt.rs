//! Everything that the text format says to the model. It explains the format and gives no advice on the work.

use serde_json::Value;

use super::call::{FILE_TOOLS, SHELL};
use crate::model::{Assistant, Message, ToolSpec};

const SHELL_FORM: &str = "To run a shell command, reply with one ```bash block. You will then see its output. \
                          When the task is done, reply with one short sentence and no block.";
const TOOL_FORM: &str = "To call one of these tools, put its name and JSON arguments in a ```tool block:";
const OUTPUT: &str = "Output:";
const FAILURE: &str = "Error:";
const NO_OUTPUT: &str = "(no output)";
/// Turns of the user and of the model by turns.
const EXAMPLE: [&str; 4] =
    ["Save today's date in today.txt.", "```bash\ndate > today.txt\n```", "Output:\n(no output)", "Done."];

pub fn wording() -> String {
    [[SHELL_FORM, TOOL_FORM, OUTPUT, FAILURE, NO_OUTPUT].as_slice(), &EXAMPLE].concat().join("\n")
}

pub fn system(system: &str, tools: &[ToolSpec]) -> String {
    let others: Vec<String> = tools.iter().filter(|tool| tool.name != SHELL).map(describe).collect();
    let others = (!others.is_empty()).then(|| format!("{TOOL_FORM}\n{}", others.join("\n")));
    let parts = [Some(system.trim()), others.as_deref(), has_shell(tools).then_some(SHELL_FORM)];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub fn example(tools: &[ToolSpec]) -> Vec<Message> {
    let turn = |(index, text): (usize, &&str)| match index % 2 {
        0 => Message::User { text: (*text).into() },
        _ => Message::Assistant(Assistant { text: (*text).into(), ..Assistant::default() }),
    };
    if has_shell(tools) { EXAMPLE.iter().enumerate().map(turn).collect() } else { Vec::new() }
}

pub fn result(text: &str, is_error: bool) -> String {
    let text = Some(text.trim_end()).filter(|text| !text.is_empty()).unwrap_or(NO_OUTPUT);
    format!("{}\n{text}", if is_error { FAILURE } else { OUTPUT })
}

fn has_shell(tools: &[ToolSpec]) -> bool {
    tools.iter().any(|tool| tool.name == SHELL)
}

fn describe(tool: &ToolSpec) -> String {
    let signature = format!("{} {}", tool.name, shape(&tool.parameters).unwrap_or_else(|| "{}".into()));
    if FILE_TOOLS.contains(&tool.name.as_str()) {
        signature
    } else {
        format!("{signature}: {}", tool.description)
    }
}

/// A schema in a few tokens, such as `{path, edits: [{oldText, newText}], limit?}`. Plain values have no shape.
fn shape(schema: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array() {
        return Some(choices.iter().map(Value::to_string).collect::<Vec<_>>().join("|"));
    }
    if schema["type"] == "array" {
        return Some(format!("[{}]", shape(&schema["items"]).unwrap_or_default()));
    }
    let fields = schema["properties"].as_object()?.iter().map(|(name, field)| {
        let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
        let name = format!("{name}{}", if is_required { "" } else { "?" });
        shape(field).map_or(name.clone(), |shape| format!("{name}: {shape}"))
    });
    Some(format!("{{{}}}", fields.collect::<Vec<_>>().join(", ")))
}
