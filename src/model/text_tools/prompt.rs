//! Everything that the text format says to the model. It explains the format and gives no advice on the work.

use serde_json::Value;

use super::call::{FILE_TOOLS, SHELL};
use crate::model::{Assistant, Message, ToolSpec};

const SHELL_FORM: &str = "To run a shell command, reply with one ```bash block. You will then see its output. \
                          When the task is done, reply with one short sentence and no block.";
const TOOL_FORM: &str = "Other tools take their name and JSON in a ```tool block:";
/// Without this after the task, a small model often shows a file's new content instead of writing it.
const REMINDER: &str = "Reply with a shell command.";
const OUTPUT: &str = "Output:";
const FAILURE: &str = "Error:";
const NO_OUTPUT: &str = "(no output)";
const EXAMPLE_TASK: &str = "Save the word `hello` in `note.txt`.";
const EXAMPLE_CALL: &str = "```bash\necho hello > note.txt\n```";
const EXAMPLE_END: &str = "Done.";

pub fn wording() -> String {
    [SHELL_FORM, TOOL_FORM, REMINDER, OUTPUT, FAILURE, NO_OUTPUT, EXAMPLE_TASK, EXAMPLE_CALL, EXAMPLE_END]
        .join("\n")
}

pub fn system(system: &str, tools: &[ToolSpec]) -> String {
    let others: Vec<String> = tools.iter().filter(|tool| tool.name != SHELL).map(describe).collect();
    let others = (!others.is_empty()).then(|| format!("{TOOL_FORM}\n{}", others.join("\n")));
    let parts = [Some(system.trim()), others.as_deref(), has_shell(tools).then_some(SHELL_FORM)];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Puts the worked example before `turns`, and the reminder after the task that opens them.
pub fn with_example(mut turns: Vec<Message>, tools: &[ToolSpec]) -> Vec<Message> {
    let Some(Message::User { text: task }) = turns.first_mut().filter(|_| has_shell(tools)) else {
        return turns;
    };
    let remind = |task: &str| format!("{}\n\n{REMINDER}", task.trim_end());
    let said = |text: &str| Message::Assistant(Assistant { text: text.into(), ..Assistant::default() });
    *task = remind(task);
    let example = [
        Message::User { text: remind(EXAMPLE_TASK) },
        said(EXAMPLE_CALL),
        Message::User { text: result("", false) },
        said(EXAMPLE_END),
    ];
    example.into_iter().chain(turns).collect()
}

pub fn result(text: &str, is_error: bool) -> String {
    let text = Some(text.trim_end()).filter(|text| !text.is_empty()).unwrap_or(NO_OUTPUT);
    format!("{}\n{text}", if is_error { FAILURE } else { OUTPUT })
}

fn has_shell(tools: &[ToolSpec]) -> bool {
    tools.iter().any(|tool| tool.name == SHELL)
}

/// A file tool's name and required arguments say enough. Any other tool is described in full.
pub fn describe(tool: &ToolSpec) -> String {
    let in_full = !FILE_TOOLS.contains(&tool.name.as_str());
    let signature =
        format!("{} {}", tool.name, shape(&tool.parameters, in_full).unwrap_or_else(|| "{}".into()));
    if in_full { format!("{signature}: {}", tool.description) } else { signature }
}

/// A schema in a few tokens, such as `{path, edits: [{oldText, newText}], limit?}`. Plain values have no shape.
fn shape(schema: &Value, with_optional: bool) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array() {
        return Some(choices.iter().map(Value::to_string).collect::<Vec<_>>().join("|"));
    }
    if schema["type"] == "array" {
        return Some(format!("[{}]", shape(&schema["items"], with_optional).unwrap_or_default()));
    }
    let fields = schema["properties"].as_object()?.iter().filter_map(|(name, field)| {
        let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
        let mark = if is_required { "" } else { with_optional.then_some("?")? };
        let shape = shape(field, with_optional).map_or_default(|shape| format!(": {shape}"));
        Some(format!("{name}{mark}{shape}"))
    });
    Some(format!("{{{}}}", fields.collect::<Vec<_>>().join(", ")))
}
