//! The `[run]` table.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Controller;
use crate::agent::Limits;
use crate::error::{Error, Result};
use crate::model::Api;

const MOST_CONCURRENCY: usize = 1024;
const LONGEST_SECONDS: f64 = 30.0 * 86_400.0;

/// A 360M model on a CPU has long since lost its way where a 9B is only getting started.
const EMBEDDED_LIMITS: Limits =
    Limits { turns: 6, tokens: 600, reply_tokens: 200, seconds: 600.0, tool_seconds: 5.0 };
const SERVED_LIMITS: Limits =
    Limits { turns: 200, tokens: 200_000, reply_tokens: 8192, seconds: 3600.0, tool_seconds: 600.0 };

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunConfig {
    pub agent: Controller,
    /// Agents in flight at once.
    pub concurrency: usize,
    /// The lowest reward that counts as a pass.
    pub pass_mark: f64,
    pub turns: Option<u32>,
    pub tokens: Option<u64>,
    pub reply_tokens: Option<u32>,
    pub seconds: Option<f64>,
    pub tool_seconds: Option<f64>,
    /// Strict mode splits a step with more inputs than this, whatever was calibrated.
    pub split_above: Option<u32>,
    /// What `evolve calibrate` found, by student.
    #[serde(skip)]
    pub calibrated: BTreeMap<String, u32>,
}

impl Default for RunConfig {
    fn default() -> Self {
        Self {
            agent: Controller::default(),
            concurrency: 1,
            pass_mark: 1.0,
            turns: None,
            tokens: None,
            reply_tokens: None,
            seconds: None,
            tool_seconds: None,
            split_above: None,
            calibrated: BTreeMap::new(),
        }
    }
}

impl RunConfig {
    pub fn validate(&self) -> Result<()> {
        let seconds = |value: Option<f64>| value.is_none_or(|value| value > 0.0 && value <= LONGEST_SECONDS);
        let rules = [
            ("agent", self.agent.uses_student(), "an agent that uses the student, such as \"native\""),
            ("concurrency", (1..=MOST_CONCURRENCY).contains(&self.concurrency), "a number from 1 to 1024"),
            ("pass_mark", self.pass_mark.is_finite(), "a finite number"),
            ("turns", self.turns != Some(0), "at least 1"),
            ("split_above", self.split_above != Some(0), "at least 1"),
            ("tokens", self.tokens != Some(0), "at least 1"),
            ("reply_tokens", self.reply_tokens != Some(0), "at least 1"),
            ("seconds", seconds(self.seconds), "a time above 0 and within 30 days"),
            ("tool_seconds", seconds(self.tool_seconds), "a time above 0 and within 30 days"),
        ];
        match rules.into_iter().find(|(_, holds, _)| !holds) {
            Some((key, _, wanted)) => {
                Err(Error::new(format!("[run] {key} is out of range")).hint(format!("give {wanted}")))
            }
            None => Ok(()),
        }
    }

    /// The task's own timeout holds unless `seconds` is lower.
    pub fn limits(&self, student: Api, task_timeout: Option<f64>) -> Limits {
        let defaults = if student == Api::Embedded { EMBEDDED_LIMITS } else { SERVED_LIMITS };
        Limits {
            turns: self.turns.unwrap_or(defaults.turns),
            tokens: self.tokens.unwrap_or(defaults.tokens),
            reply_tokens: self.reply_tokens.unwrap_or(defaults.reply_tokens),
            seconds: self
                .seconds
                .into_iter()
                .chain(task_timeout)
                .reduce(f64::min)
                .unwrap_or(defaults.seconds),
            tool_seconds: self.tool_seconds.unwrap_or(defaults.tool_seconds),
        }
    }
}
