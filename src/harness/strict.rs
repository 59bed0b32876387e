//! Strict mode's prompts and thresholds: the defaults, under a harness's own `strict.toml`.

use serde::Deserialize;

use super::{Fault, FaultKind, Harness};

pub const FILE: &str = "strict.toml";
pub const DEFAULTS: &str = include_str!("strict.toml");

/// `strict.toml` says what each one means.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub fewest_phases: usize,
    pub most_phases: usize,
    pub deepest: u32,
    pub plan_tries: u32,
    pub easy_tries: u32,
    pub hard_tries: u32,
    pub derive_after: usize,
    pub rewrite_after: u32,
    pub rewrites: u32,
    pub quoting_errors: u32,
    pub copy_share: f64,
    pub view_bytes: usize,
    pub tracking_rate: f64,
    pub system: String,
    pub plan: String,
    pub act: String,
    pub correct: String,
    pub derive: String,
    pub rewrite: String,
    pub edit_by_line: String,
    pub fix: String,
    pub plan_example: Vec<String>,
    pub act_example: Vec<String>,
    pub derive_example: Vec<String>,
    pub strategies: Vec<String>,
    pub small_talk: Vec<String>,
}

impl Settings {
    pub fn of(harness: &Harness) -> Result<Self, Fault> {
        let fault = |detail: &str| Fault::new(FaultKind::SyntaxError, FILE, detail);
        let mut table: toml::Table = DEFAULTS.parse().expect("the defaults are valid");
        let own = harness.text(FILE).unwrap_or_default().parse::<toml::Table>();
        table.extend(own.map_err(|error| fault(error.message()))?);
        let settings: Self = table.try_into().map_err(|error| fault(error.to_string().trim()))?;
        settings.broken_rule().map_or(Ok(settings.clone()), |rule| Err(fault(rule)))
    }

    fn broken_rule(&self) -> Option<&'static str> {
        let examples = [&self.plan_example, &self.act_example, &self.derive_example];
        let rules = [
            ((1..=self.most_phases).contains(&self.fewest_phases), "fewest_phases must be 1 to most_phases"),
            ((1..=self.hard_tries).contains(&self.easy_tries), "easy_tries must be 1 to hard_tries"),
            ((1..=20).contains(&self.deepest), "deepest must be 1 to 20"),
            (self.derive_after >= 2, "derive_after must be at least 2"),
            (self.rewrite_after >= 1, "rewrite_after must be at least 1"),
            ((0.0..=1.0).contains(&self.tracking_rate), "tracking_rate must be 0 to 1"),
            (examples.iter().all(|turns| turns.len() % 2 == 0), "an example needs a reply to each question"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| rule)
    }

    pub fn is_small_talk(&self, prompt: &str) -> bool {
        let words = |text: &str| -> Vec<String> {
            text.split(|c: char| !c.is_alphanumeric())
                .filter(|it| !it.is_empty())
                .map(str::to_lowercase)
                .collect()
        };
        let (prompt, phrases) = (words(prompt), Vec::from_iter(self.small_talk.iter().map(|it| words(it))));
        let mut rest = prompt.as_slice();
        while let Some(length) =
            phrases.iter().filter(|it| !it.is_empty() && rest.starts_with(it)).map(Vec::len).max()
        {
            rest = &rest[length..];
        }
        rest.is_empty() && !prompt.is_empty()
    }
}
