//! Reads a step as the model filled it in, near misses included.

use serde_json::{Map, Value, json};

use super::check::Check;
use super::log::{Call, Intent};
use crate::model::repair::json::{self, Broken};
use crate::model::text_tools::block;

const STEP_FIELDS: [&str; 10] = [
    "tool",
    "name",
    "check",
    "size",
    "goal",
    "consumes",
    "produces",
    "difficulty",
    "assumptions",
    "research",
];

#[derive(Debug, Default)]
pub struct Answer {
    pub call: Option<Call>,
    pub steps: Vec<Intent>,
    pub check: Option<Check>,
    pub research: Option<String>,
}

impl Answer {
    /// The error is for the model.
    pub fn read(text: &str) -> Result<Self, String> {
        let start = text.find(['{', '[']);
        let shell = block::all(text).next().filter(|block| {
            matches!(block.label, "bash" | "sh" | "shell") && start.is_none_or(|at| block.span.start < at)
        });
        let value = match (shell, start) {
            (Some(block), _) if block.is_whole => json!({"command": block.body}),
            (Some(_), _) => return Err(explain(Broken::CutOff)),
            (None, Some(start)) => json::read(&text[start..]).map_err(explain)?.value,
            (None, None) => return Err("The reply holds no JSON object.".into()),
        };
        let steps = ["steps", "substeps", "phases"].iter().find_map(|key| value[key].as_array());
        let steps = steps.or(value.as_array()).filter(|_| value["size"] != "atomic");
        let answer = Self {
            steps: steps.into_iter().flatten().filter_map(intent).collect(),
            call: call(value.get("call").unwrap_or(&value)),
            check: check(&value["check"]).or_else(|| value.get("exists").and_then(|_| check(&value))),
            research: words(&value["research"]),
        };
        match answer {
            Self { call: None, check: None, research: None, steps } if steps.is_empty() => {
                Err("The reply holds neither a tool call nor steps.".into())
            }
            answer => Ok(answer),
        }
    }
}

fn explain(broken: Broken) -> String {
    match broken {
        Broken::CutOff => "The reply was cut off. Write a shorter one.".into(),
        Broken::Unreadable(why) => format!("The reply is not valid JSON: {why}."),
    }
}

fn words(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn list(value: &Value) -> Vec<String> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(words).collect()
}

/// A step that is given as a call becomes a goal, as it is filled in only when it is reached.
fn intent(value: &Value) -> Option<Intent> {
    let goal = [value, &value["goal"], &value["step"], &value["description"]].into_iter().find_map(words);
    let difficulty = ["easy", "medium", "hard"].iter().position(|word| value["difficulty"] == *word);
    Some(Intent {
        goal: goal.or_else(|| Some(format!("Run {}", call(value)?)))?,
        consumes: list(&value["consumes"]),
        produces: list(&value["produces"]),
        check: check(&value["check"]),
        difficulty: difficulty.map(|rank| rank as f64 / 2.0),
        assumptions: list(&value["assumptions"]),
    })
}

fn call(value: &Value) -> Option<Call> {
    let given = ["args", "arguments", "input"].iter().find_map(|key| value[key].as_object());
    let mut arguments = given.or(value.as_object())?.clone();
    arguments.retain(|key, _| given.is_some() || !STEP_FIELDS.contains(&key.as_str()));
    let tool = words(&value["tool"]).or(words(&value["name"])).filter(|tool| tool != "run" && tool != "bash");
    if let Some(tool) = tool {
        return Some(Call { tool, arguments });
    }
    let command = ["command", "run"].iter().find_map(|key| words(arguments.get(*key)?))?;
    let timeout = arguments.remove_entry("timeout");
    let arguments = Map::from_iter([("command".to_owned(), command.into())].into_iter().chain(timeout));
    Some(Call { tool: "bash".into(), arguments })
}

fn check(value: &Value) -> Option<Check> {
    let command = [value, &value["run"], &value["command"]].into_iter().find_map(words);
    let text = match &value["prints"] {
        Value::Number(number) => Some(number.to_string()),
        other => other.as_str().map(str::to_owned),
    };
    let check = match (command, text) {
        (Some(command), Some(text)) => Some(Check::Prints { command, text }),
        (Some(command), None) => Some(Check::Runs(command)),
        (None, _) => {
            words(&value["compiles"]).map(Check::Compiles).or(words(&value["exists"]).map(Check::Exists))
        }
    };
    check.filter(|check| check.rank() > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_replies_give_no_blank_step_and_no_empty_check() {
        let seeds = [
            r#"{"steps": ["a", {"goal": "b", "consumes": ["c"], "check": {"run": "ls", "prints": 1}}]}"#,
            r#"{'tool': 'write', 'args': {'path': 'a', 'content': 'b'}, 'check': {'exists': 'a'},}"#,
            "```bash\nls\n```",
        ];
        for answer in crate::fuzz::mutants(&seeds).filter_map(|text| Answer::read(&text).ok()) {
            assert!(answer.steps.iter().all(|step| !step.goal.is_empty()));
            assert!(answer.check.is_none_or(|check| check.rank() > 0));
        }
    }
}
