//! A trace as the teacher sees it: the shape of its calls and errors.

use serde_json::{Map, Value};

use super::sanitize::Sanitizer;
use crate::agent::strict::Entry;
use crate::agent::{Action, Step};
use crate::format::label;
use crate::model::{Finish, Reply};
use crate::trial::symptoms::{claims_success, error_classes};

const FIRST_LINES: usize = 10;
const LAST_LINES: usize = 14;
const MOST_ARGUMENTS: usize = 8;

pub(super) fn excerpt(steps: &[Step]) -> String {
    let errors = error_classes(steps);
    let mut sanitizer = Sanitizer::default();
    // Tool and argument names come from the student too, so only those that were on offer are kept.
    let mut offered = String::new();
    let mut lines = Vec::new();
    let is_strict = steps.iter().any(|step| matches!(step, Step::Plan(_)));
    for (index, step) in steps.iter().enumerate() {
        match step {
            Step::Start { tools, instruction, .. } => {
                sanitizer.read_task(instruction);
                for tool in tools {
                    let arguments = tool.parameters["properties"].as_object().into_iter().flat_map(Map::keys);
                    offered.extend(arguments.chain([&tool.name]).map(|name| format!("{name} ")));
                }
            }
            Step::Reply(reply) if !is_strict => lines.extend(prose(reply)),
            Step::Tool { name, arguments, output, blocked_by, .. } => {
                let result = match (blocked_by, errors.get(&index)) {
                    (Some(block), _) => format!("blocked by {block}"),
                    (None, Some(class)) => format!("error: {}", label(class)),
                    (None, None) if matches!(output.trim(), "" | "(no output)") => "ok, no output".to_owned(),
                    (None, None) if output.len() > 4000 => "ok, long output".to_owned(),
                    (None, None) => "ok".to_owned(),
                };
                lines.push(format!("{} -> {result}", call(&mut sanitizer, &offered, name, arguments)));
            }
            Step::Acted { action: Action::Exec, .. } => {}
            Step::Acted { block, action, .. } => lines.push(format!("({block} acts: {})", label(action))),
            Step::Plan(Entry::Planned { steps, .. }) => lines.push(format!("(plans {} steps)", steps.len())),
            Step::Plan(Entry::Refused { refusal, .. }) => {
                lines.push(format!("(refused: {})", label(refusal)))
            }
            Step::Plan(Entry::Verified { node: Some(_), failure, .. }) => {
                lines.push(format!("(its check {})", if failure.is_none() { "passes" } else { "fails" }))
            }
            Step::End { ending } => lines.push(format!("(ending: {})", label(ending))),
            _ => {}
        }
    }
    let unused = sanitizer.unused_task_paths();
    lines.extend((unused > 0).then(|| format!("(paths that the task names and no call used: {unused})")));
    if lines.len() > FIRST_LINES + LAST_LINES + 1 {
        let middle = FIRST_LINES..lines.len() - LAST_LINES;
        lines.splice(middle.clone(), [format!("({} lines left out)", middle.len())]);
    }
    lines.join("\n")
}

fn prose(reply: &Reply) -> Option<String> {
    let text = &reply.message.text;
    let kind = match text.split_whitespace().count() {
        _ if reply.finish == Finish::Length => "a reply that the token limit cut off",
        _ if !reply.message.calls.is_empty() => return None,
        0 => "nothing",
        _ if claims_success(text) => "that it succeeded",
        _ if text.contains("```") => "prose and code, with no call",
        1..40 => "a sentence or two, with no call",
        _ => "long prose, with no call",
    };
    Some(format!("student says {kind}"))
}

fn call(sanitizer: &mut Sanitizer, offered: &str, name: &str, arguments: &Map<String, Value>) -> String {
    if let ("bash", Some(Value::String(script))) = (name, arguments.get("command")) {
        return format!("bash: {}", sanitizer.command(script));
    }
    let name = sanitizer.known(name, offered);
    let argument = |(key, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("{}={}", sanitizer.known(key, offered), sanitizer.stand_in(&text))
    };
    format!("{name}({})", arguments.iter().take(MOST_ARGUMENTS).map(argument).collect::<Vec<_>>().join(", "))
}
