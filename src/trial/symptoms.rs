//! Mechanical symptoms of a trial, and the failure modes that they show. Counts and classes only: no text.

mod memory;
mod tooling;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::memory::Memory;
pub use self::tooling::Tooling;
use super::ErrorClass;
use super::shell::{self, Effect};
use crate::agent::strict::{Entry, Refusal};
use crate::agent::{Ending, Limits, Step};
use crate::model::Finish;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Symptoms {
    pub turns: u32,
    pub calls: u32,
    /// The most times that one identical call was made.
    pub most_repeats: u32,
    pub blocked_calls: u32,
    pub errors: BTreeMap<ErrorClass, u32>,
    pub last_call_failed: bool,
    pub edits: u32,
    pub edited_before_looking: bool,
    pub unchecked_edit: bool,
    pub claimed_success: bool,
    pub cut_off_replies: u32,
    pub repaired_calls: u32,
    /// Replies in which strict mode found no step.
    #[serde(default)]
    pub unreadable_replies: u32,
    /// The largest share used of the turn, token and time limits.
    pub budget_used: f64,
    #[serde(flatten)]
    pub tooling: Tooling,
    #[serde(flatten)]
    pub memory: Memory,
}

/// In order of precedence: a failure's first mode is its primary one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureMode {
    NoAction,
    ContextOverflow,
    Loop,
    Stagnation,
    MalformedCall,
    InventedPath,
    FalseSuccess,
    ToolErrors,
    UnverifiedFinish,
    BlindEdit,
    FailedEdit,
    BrokenCode,
    LostContent,
    RepeatedError,
    LongOutput,
    Forgetting,
    LongHistory,
    WrongResult,
}

impl FailureMode {
    pub const ALL: [Self; 18] = {
        use FailureMode::*;
        [
            NoAction,
            ContextOverflow,
            Loop,
            Stagnation,
            MalformedCall,
            InventedPath,
            FalseSuccess,
            ToolErrors,
            UnverifiedFinish,
            BlindEdit,
            FailedEdit,
            BrokenCode,
            LostContent,
            RepeatedError,
            LongOutput,
            Forgetting,
            LongHistory,
            WrongResult,
        ]
    };

    pub fn meaning(self) -> &'static str {
        match self {
            Self::NoAction => "made no tool call",
            Self::ContextOverflow => "filled the context window",
            Self::Loop => "made one identical call three times or more",
            Self::Stagnation => "ran into the turn, token or time limit",
            Self::MalformedCall => "made a call that was cut off or could not be read",
            Self::InventedPath => "used a path that does not exist",
            Self::FalseSuccess => "stopped and claimed success, or stopped right after an error",
            Self::ToolErrors => "got an error from a third of its calls or more",
            Self::UnverifiedFinish => "stopped with no check after its last edit",
            Self::BlindEdit => "edited before looking at anything",
            Self::FailedEdit => "made an edit in place that did not apply",
            Self::BrokenCode => "ran code that had a syntax error",
            Self::LostContent => "replaced a file that it had seen or written with under half as much text",
            Self::RepeatedError => "got the same class of error from two calls in a row",
            Self::LongOutput => "was flooded by a long result",
            Self::Forgetting => "made an earlier call again after other work, for the same result",
            Self::LongHistory => "built a history in which the task was under a quarter of what it read",
            Self::WrongResult => "showed no mechanical fault, and the result was wrong",
        }
    }
}

pub fn claims_success(prose: &str) -> bool {
    static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)\b(done|success\w*|completed?|finished|fixed|(has|have) been|(is|are) now|I('ve| have))\b",
        )
        .expect("valid")
    });
    CLAIM.is_match(prose)
}

/// The class of each failed call, by the index of its step. A call that a block stopped did not fail.
pub fn error_classes(steps: &[Step]) -> BTreeMap<usize, ErrorClass> {
    let mut malformed = HashSet::new();
    let mut classes = BTreeMap::new();
    for (index, step) in steps.iter().enumerate() {
        match step {
            Step::Reply(reply) => {
                malformed = reply
                    .message
                    .calls
                    .iter()
                    .filter(|call| call.fault.is_some())
                    .map(|call| &call.id)
                    .collect();
            }
            Step::Tool { call_id, output, is_error: true, blocked_by: None, .. } => {
                classes.insert(
                    index,
                    if malformed.contains(call_id) {
                        ErrorClass::MalformedCall
                    } else {
                        ErrorClass::of(output)
                    },
                );
            }
            _ => {}
        }
    }
    classes
}

fn effects(tool: &str, arguments: &Map<String, Value>) -> Vec<Effect> {
    match tool {
        "bash" => shell::effects(arguments.get("command").and_then(Value::as_str).unwrap_or_default()),
        "edit" | "write" | "edit_lines" | "replace_lines" | "append" => vec![Effect::Edit],
        "read" | "grep" | "find" | "ls" => vec![Effect::Check],
        _ => Vec::new(),
    }
}

impl Symptoms {
    pub(super) fn of(steps: &[Step], limits: Limits) -> Self {
        let mut symptoms =
            Self { tooling: Tooling::of(steps, limits), memory: Memory::of(steps), ..Self::default() };
        let mut repeats: HashMap<(&str, String), u32> = HashMap::new();
        let (mut looked, mut tokens, mut ms) = (false, 0, 0);
        for step in steps {
            match step {
                Step::Reply(reply) => {
                    symptoms.turns += 1;
                    symptoms.cut_off_replies += u32::from(reply.finish == Finish::Length);
                    symptoms.repaired_calls += reply.repairs.len() as u32;
                    symptoms.claimed_success = claims_success(&reply.message.text);
                    tokens += reply.usage.output_tokens;
                    ms += reply.timing.prefill_ms + reply.timing.decode_ms;
                }
                Step::Plan(Entry::Refused { refusal: Refusal::Unreadable, .. }) => {
                    symptoms.unreadable_replies += 1
                }
                Step::Plan(Entry::Concluded { verified, .. }) => symptoms.claimed_success = *verified,
                Step::Tool { name, arguments, is_error, blocked_by, ms: tool_ms, .. } => {
                    symptoms.calls += 1;
                    ms += tool_ms;
                    *repeats.entry((name, Value::from(arguments.clone()).to_string())).or_default() += 1;
                    if blocked_by.is_some() {
                        symptoms.blocked_calls += 1;
                        continue;
                    }
                    symptoms.last_call_failed = *is_error;
                    for effect in effects(name, arguments) {
                        symptoms.unchecked_edit = effect == Effect::Edit;
                        symptoms.edits += u32::from(effect == Effect::Edit);
                        symptoms.edited_before_looking |= effect == Effect::Edit && !looked;
                        looked |= effect == Effect::Check;
                    }
                }
                _ => {}
            }
        }
        for class in error_classes(steps).into_values() {
            *symptoms.errors.entry(class).or_default() += 1;
        }
        symptoms.most_repeats = repeats.into_values().max().unwrap_or(0);
        let used = [
            f64::from(symptoms.turns) / f64::from(limits.turns),
            tokens as f64 / limits.tokens as f64,
            ms as f64 / 1000.0 / limits.seconds,
        ];
        symptoms.budget_used = (used.into_iter().fold(0.0, f64::max).min(1.0) * 100.0).round() / 100.0;
        symptoms
    }

    /// Every mode that a failed trial with these symptoms shows.
    pub fn failure_modes(&self, ending: Ending) -> Vec<FailureMode> {
        use FailureMode::*;
        let finished = ending == Ending::Finished;
        let errors: u32 = self.errors.values().sum();
        let shown = [
            (NoAction, self.calls == 0),
            (ContextOverflow, ending == Ending::ContextOverflow),
            (Loop, self.most_repeats >= 3),
            (Stagnation, matches!(ending, Ending::TurnLimit | Ending::TokenLimit | Ending::TimeLimit)),
            (
                MalformedCall,
                self.errors.contains_key(&ErrorClass::MalformedCall) || self.unreadable_replies > 0,
            ),
            (InventedPath, self.errors.contains_key(&ErrorClass::NoSuchFile)),
            (FalseSuccess, finished && (self.claimed_success || self.last_call_failed)),
            (ToolErrors, errors > 0 && errors * 3 >= self.calls),
            (UnverifiedFinish, finished && self.unchecked_edit),
            (BlindEdit, self.edited_before_looking),
            (FailedEdit, self.tooling.failed_edits > 0),
            (BrokenCode, self.errors.contains_key(&ErrorClass::CodeSyntax)),
            (LostContent, self.tooling.shrunk_files > 0),
            (RepeatedError, self.tooling.repeated_errors > 0),
            (LongOutput, self.tooling.long_outputs > 0),
            (Forgetting, self.memory.redone_calls > 0),
            (LongHistory, self.memory.buried_the_task()),
        ];
        let modes: Vec<FailureMode> =
            shown.into_iter().filter(|(_, shown)| *shown).map(|(mode, _)| mode).collect();
        if modes.is_empty() { vec![WrongResult] } else { modes }
    }
}

#[cfg(test)]
mod tests {
    use super::FailureMode::*;
    use super::*;
    use crate::model::{Reply, Usage};

    const LIMITS: Limits =
        Limits { turns: 10, tokens: 1000, reply_tokens: 100, seconds: 10.0, tool_seconds: 1.0 };

    fn bash(command: &str, error: Option<&str>) -> Step {
        Step::Tool {
            call_id: "1".into(),
            name: "bash".into(),
            arguments: Map::from_iter([("command".into(), command.into())]),
            output: error.unwrap_or_default().into(),
            is_error: error.is_some(),
            exit_code: None,
            blocked_by: None,
            ms: 1000,
        }
    }

    #[test]
    fn modes_follow_from_the_steps() {
        let modes = |steps: &[Step], ending| Symptoms::of(steps, LIMITS).failure_modes(ending);
        assert_eq!(modes(&[], Ending::Finished), [NoAction]);
        assert_eq!(modes(&[bash("echo a > f", None)], Ending::Finished), [UnverifiedFinish, BlindEdit]);
        assert_eq!(
            modes(&[bash("ls", None), bash("rm f", None), bash("ls -a", None)], Ending::Finished),
            [WrongResult]
        );
        let stuck = vec![bash("cat /path/to/f", Some("cat: /path/to/f: No such file or directory")); 3];
        assert_eq!(
            modes(&stuck, Ending::TurnLimit),
            [Loop, Stagnation, InventedPath, ToolErrors, RepeatedError]
        );
        assert_eq!(Symptoms::of(&stuck, LIMITS).budget_used, 0.3);
    }

    fn printing(command: &str, text: &str) -> Step {
        let mut step = bash(command, None);
        if let Step::Tool { output, .. } = &mut step {
            *output = text.into();
        }
        step
    }

    fn reading(prompt_tokens: u64) -> Step {
        Step::Reply(Reply { usage: Usage { prompt_tokens, ..Usage::default() }, ..Reply::default() })
    }

    #[test]
    fn each_mode_of_tools_and_memory_is_told_from_its_near_miss() {
        let (list, ls) = (printing("cat f", "one\ntwo\nthree\nfour"), bash("ls", None));
        let sed = |command| bash(command, Some("sed: -e expression #1, char 3: unterminated `s' command"));
        let run = |error| bash("python3 f", Some(error));
        for (mode, shows, does_not) in [
            (FailedEdit, vec![sed("sed -i s/a f")], vec![sed("sed s/a f")]),
            (BrokenCode, vec![run("SyntaxError: invalid")], vec![run("Traceback (most recent call last)")]),
            (
                LostContent,
                vec![list.clone(), bash("echo five > f", None)],
                vec![list.clone(), bash("echo $(sort f) > f", None)],
            ),
            (
                RepeatedError,
                vec![sed("sed s/a f"), sed("sed s/b f")],
                vec![sed("sed s/a f"), ls.clone(), sed("sed s/b f")],
            ),
            (LongOutput, vec![printing("ls", &"x".repeat(1001))], vec![printing("ls", &"x".repeat(1000))]),
            (
                Forgetting,
                vec![list.clone(), ls.clone(), list.clone()],
                vec![list.clone(), ls, printing("cat f", "new")],
            ),
            (LongHistory, vec![reading(100), reading(401)], vec![reading(100), reading(400)]),
        ] {
            let shown =
                |steps: &[Step]| Symptoms::of(steps, LIMITS).failure_modes(Ending::Finished).contains(&mode);
            assert!(shown(&shows) && !shown(&does_not), "{mode:?}");
        }
    }

    #[test]
    fn every_mode_is_listed_in_order() {
        assert!(FailureMode::ALL.iter().enumerate().all(|(place, mode)| *mode as usize == place));
        assert_eq!(FailureMode::ALL.last(), Some(&WrongResult));
    }
}
