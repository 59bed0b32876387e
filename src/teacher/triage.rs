//! What a teacher is asked in assisted triage, and how its answer is read.
//!
//! This is the one request that shows a teacher a task. It is sent apart from every brief.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::brief::Template;
use super::{Category, Label};
use crate::agent::Step;
use crate::digest;
use crate::error::Result;
use crate::format::label;
use crate::trial::{Ledger, Status, Trace, Trial};

const TRIALS_SHOWN: usize = 3;
const FIRST_STEPS: usize = 20;
const LAST_STEPS: usize = 30;
const STEP_CHARS: usize = 600;
const INSTRUCTION_CHARS: usize = 6000;
const VERIFIER_CHARS: usize = 1500;
const REASON_CHARS: usize = 600;

const REPLY_FORMAT: &str = r#"Reply with one JSON object, in this form:

{"primary": "MODE", "secondary": ["MODE", "MODE"], "liftable": true, "reason": "One or two sentences."}"#;

pub struct TriagePrompt(Template);

#[derive(Deserialize)]
struct Answer {
    primary: Category,
    secondary: Option<Vec<Category>>,
    liftable: bool,
    reason: String,
}

impl TriagePrompt {
    pub fn load(folder: &Path) -> Result<Self> {
        Template::load(folder.join("triage.md"), &["modes", "instruction", "trials", "reply_format"])
            .map(Self)
    }

    /// `trials` are one task's valid trials.
    pub fn about(&self, instruction: &str, trials: &[&Trial], ledger: &Ledger) -> Result<String> {
        let modes = Category::all().map(|mode| format!("- `{}`: {}\n", label(&mode), mode.meaning()));
        let failed: Vec<_> = trials.iter().filter(|trial| trial.status == Status::Failed).collect();
        let mut shown = format!("{} of {} trials failed.\n", failed.len(), trials.len());
        for trial in failed.into_iter().take(TRIALS_SHOWN) {
            shown += &describe(trial, &Trace::read(&ledger.trace_path(&trial.id))?)?;
        }
        Ok(self.0.fill(&[
            ("modes", modes.collect()),
            ("instruction", abridged(instruction, INSTRUCTION_CHARS)),
            ("trials", shown),
            ("reply_format", REPLY_FORMAT.to_owned()),
        ]))
    }
}

fn describe(trial: &Trial, trace: &Trace) -> Result<String> {
    let line = |step: &Step| match step {
        Step::Reply(reply) if !reply.message.text.trim().is_empty() => {
            Some(format!("student: {}", abridged(&reply.message.text, STEP_CHARS)))
        }
        Step::Tool { name, arguments, output, is_error, .. } => Some(format!(
            "call: {name} {}\n{}: {}",
            abridged(&Value::from(arguments.clone()).to_string(), STEP_CHARS),
            if *is_error { "error" } else { "result" },
            abridged(output, STEP_CHARS)
        )),
        Step::Notice { text } => Some(format!("harness: {}", abridged(text, STEP_CHARS))),
        _ => None,
    };
    let mut lines: Vec<String> = trace.steps.iter().filter_map(line).collect();
    if lines.len() > FIRST_STEPS + LAST_STEPS + 1 {
        let middle = FIRST_STEPS..lines.len() - LAST_STEPS;
        lines.splice(middle.clone(), [format!("({} steps left out)", middle.len())]);
    }
    Ok(format!(
        "\n<trial ending=\"{}\">\nmeasured: {}\n{}\nverifier: {}\n</trial>\n",
        label(&trial.ending),
        serde_json::to_string(&trial.symptoms)?,
        lines.join("\n"),
        abridged(&trace.verifier_output, VERIFIER_CHARS)
    ))
}

/// The start and the end of a text that has more than `most` bytes.
fn abridged(text: &str, most: usize) -> String {
    let text = text.trim();
    if text.len() <= most {
        return text.to_owned();
    }
    let (start, end) = (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len() - most / 2));
    format!("{} [...] {}", &text[..start], &text[end..])
}

impl Label {
    /// Reads the last object in the reply that has a `primary`. The error says what to correct.
    pub fn from_reply(reply: &str, task: &str, teacher: &str, harness_digest: &str) -> Result<Self, String> {
        let object_at = |(at, _): (usize, &str)| {
            let object: Value = serde_json::Deserializer::from_str(&reply[at..]).into_iter().next()?.ok()?;
            object.get("primary").is_some().then_some(object)
        };
        let object =
            reply.rmatch_indices('{').find_map(object_at).ok_or("it has no JSON object with `primary`")?;
        let Answer { primary, secondary, liftable, reason } =
            serde_json::from_value(object).map_err(|error| error.to_string())?;
        let mut secondary = secondary.unwrap_or_default();
        secondary.retain(|mode| *mode != primary);
        secondary.sort();
        secondary.dedup();
        Ok(Self {
            task: task.to_owned(),
            primary,
            secondary,
            liftable,
            reason: abridged(&reason.split_whitespace().collect::<Vec<_>>().join(" "), REASON_CHARS),
            model_labelled_by: Some(teacher.to_owned()),
            harness: Some(digest::short(harness_digest).to_owned()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(reply: &str) -> Result<Label, String> {
        Label::from_reply(reply, "task", "teacher", &digest::of(""))
    }

    #[test]
    fn an_answer_is_read_however_it_is_dressed() {
        let answer = r#"{"primary": " Gave up", "secondary": ["loop", "gave_up", "loop"], "liftable": true, "reason": "It\n{quit}."}"#;
        let found = read(&format!("Given {{this}}:\r\n```json\r\n{answer}\r\n```\r\n{{}}")).unwrap();
        assert_eq!((label(&found.primary), found.reason.as_str()), ("gave_up".into(), "It {quit}."));
        assert_eq!(found.secondary.iter().map(label).collect::<Vec<_>>(), ["loop"]);
    }

    #[test]
    fn a_refusal_says_what_to_correct() {
        for (reply, problem) in [
            ("It loops.", "no JSON object"),
            (r#"{"primary": "loop", "reason": ""}"#, "`liftable`"),
            (r#"{"primary": "the answer is 4", "liftable": true, "reason": ""}"#, "use one of no_action,"),
        ] {
            assert!(read(reply).unwrap_err().contains(problem), "{reply}");
        }
    }
}
