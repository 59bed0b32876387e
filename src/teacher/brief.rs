//! Everything that a teacher is sent, from the user's templates and typed evidence.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Evidence, Proposal};
use crate::agent::Limits;
use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::harness::{self, Harness, Phase, strict};
use crate::model::Profile;
use crate::trial::Controller;

const EARLIER_SHOWN: usize = 40;

const REPLY_FORMAT: &str = "Reply with a short rationale and exactly one whole file, in this form:

<rationale>Which failure this addresses, and how.</rationale>
<file path=\"extensions/its-name.ts\">
the file's whole content
</file>";

/// All that a teacher learns of how a proposal fared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Accepted,
    Rejected,
    FailedToInstall,
}

impl Mark {
    pub fn words(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Rejected => "rejected",
            Self::FailedToInstall => "failed to install",
        }
    }
}

pub struct Earlier {
    pub cycle: String,
    pub mark: Mark,
    /// The path and rationale; `None` if they could hold a task's text.
    pub summary: Option<(String, String)>,
}

pub struct Brief<'a> {
    pub evidence: &'a Evidence,
    pub harness: &'a Harness,
    pub earlier: &'a [Earlier],
    pub student: &'a Profile,
    pub agent: Controller,
    pub limits: Limits,
}

/// The templates in `teacher-prompts/` for one phase.
pub struct Prompts {
    phase: Phase,
    brief: Template,
    post_mortem: Template,
}

pub(super) struct Template {
    path: PathBuf,
    text: String,
}

impl Prompts {
    /// Checks the templates' placeholders, so that a slip is found before any trial.
    pub fn load(folder: &Path, phase: Phase) -> Result<Self> {
        let brief = folder.join(format!("phase-{}.md", phase.to_string().to_lowercase()));
        Ok(Self {
            phase,
            brief: Template::load(
                brief,
                &["student", "evidence", "harness", "api", "earlier", "reply_format"],
            )?,
            post_mortem: Template::load(
                folder.join("post-mortem.md"),
                &["proposal", "verdict", "parent_evidence", "evidence"],
            )?,
        })
    }

    pub fn brief(&self, brief: &Brief) -> String {
        let path = match self.phase {
            Phase::A => "The path is `extensions/<name>.ts`, `AGENTS.md` or `SYSTEM.md`.".to_owned(),
            phase => {
                format!("The path is `extensions/<name>.ts`, and the first line is `// phase: {phase}`.")
            }
        };
        self.brief.fill(&[
            ("student", describe_student(brief.student, brief.limits)),
            ("evidence", brief.evidence.to_string()),
            ("harness", describe_harness(brief.harness) + &describe_agent(brief)),
            ("api", harness::API.to_owned()),
            ("earlier", describe_earlier(brief.earlier)),
            ("reply_format", format!("{REPLY_FORMAT}\n\n{path} Naming an existing file replaces it.")),
        ])
    }

    pub fn correction(brief: &str, reply: &str, problem: &str, chances_left: u32) -> String {
        format!(
            "{brief}\n\n# Your last reply\n\n{reply}\n\n# Why it was refused\n\n{problem}\n\n\
             Send the whole reply again, corrected. Chances left, counting this one: {chances_left}.\n"
        )
    }

    pub fn post_mortem(
        &self,
        proposal: &Proposal,
        mark: Mark,
        parent: &Evidence,
        child: &Evidence,
    ) -> String {
        self.post_mortem.fill(&[
            ("proposal", proposal.to_string()),
            ("verdict", mark.words().to_owned()),
            ("parent_evidence", parent.to_string()),
            ("evidence", child.to_string()),
        ])
    }
}

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{\s*(\w+)\s*\}\}").expect("valid"));

impl Template {
    pub(super) fn load(path: PathBuf, known: &[&str]) -> Result<Self> {
        let text = read_text(&path).hint("copy the file from a project made by `evolve init`")?;
        if let Some(unknown) =
            PLACEHOLDER.captures_iter(&text).find(|placeholder| !known.contains(&&placeholder[1]))
        {
            return Err(Error::new(format!(
                "{} has the unknown placeholder {}",
                path.display(),
                &unknown[0]
            ))
            .hint(format!("use any of: {}", known.join(", "))));
        }
        Ok(Self { path, text })
    }

    /// In one pass, so that braces within a value stay text.
    pub(super) fn fill(&self, values: &[(&str, String)]) -> String {
        let value = |placeholder: &Captures| {
            let found = values.iter().find(|(name, _)| *name == &placeholder[1]);
            found
                .unwrap_or_else(|| panic!("{} was checked on loading", self.path.display()))
                .1
                .trim_end()
                .to_owned()
        };
        PLACEHOLDER.replace_all(&self.text, value).into_owned()
    }
}

fn describe_student(student: &Profile, limits: Limits) -> String {
    let tools = match student.native_tools {
        true => "It calls tools natively.",
        false => {
            "It has no native tool calls: a fenced shell block in its reply is a call to `bash`, and it rarely uses another tool."
        }
    };
    let window = student
        .context_window
        .map(|window| format!(" Its context window is {window} tokens."))
        .unwrap_or_default();
    format!(
        "The student is {}. {tools}{window} A trial ends after {} replies or {} output tokens, or at the task's time limit; one reply may take {} tokens.",
        student.name, limits.turns, limits.tokens, limits.reply_tokens
    )
}

fn describe_harness(harness: &Harness) -> String {
    let file = |path: String| {
        format!(
            "<file path=\"{path}\">\n{}\n</file>",
            String::from_utf8_lossy(&harness.files()[&path]).trim_end()
        )
    };
    let files: Vec<String> = harness.blocks().into_iter().map(file).collect();
    if files.is_empty() { "It has no files yet.".to_owned() } else { files.join("\n\n") }
}

fn describe_agent(brief: &Brief) -> String {
    if brief.agent != Controller::Strict {
        return String::new();
    }
    let own =
        brief.harness.text(strict::FILE).map(|own| format!("\n\n<file path=\"strict.toml\">\n{own}</file>"));
    format!(
        "{}\n\nThe agent is strict: code walks a plan tree, and asks the student for one step at a time, as JSON, in a \
         fresh context. Extensions see each tool call, and a message that they send is added to the next question. \
         `agent_end` and `agent_before_settle` never fire. In phase A you may also write `strict.toml`, with only the \
         keys that you change from these defaults:\n\n```toml\n{}```",
        own.unwrap_or_default(),
        strict::DEFAULTS
    )
}

fn describe_earlier(earlier: &[Earlier]) -> String {
    let line = |earlier: &Earlier| match &earlier.summary {
        Some((path, rationale)) => format!(
            "- {} ({}), `{path}`: {}",
            earlier.cycle,
            earlier.mark.words(),
            rationale.replace('\n', " ")
        ),
        None => format!("- {} ({})", earlier.cycle, earlier.mark.words()),
    };
    let lines: Vec<String> =
        earlier[earlier.len().saturating_sub(EARLIER_SHOWN)..].iter().map(line).collect();
    if lines.is_empty() { "None yet.".to_owned() } else { lines.join("\n") }
}
