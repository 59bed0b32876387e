//! The settings that name a model: the `[student]` table, or a teacher's.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Sampling;
use crate::error::{Error, Result};

/// Request fields that the client must control for a trial to mean anything.
const RESERVED_FIELDS: [&str; 8] =
    ["model", "messages", "system", "tools", "stream", "max_tokens", "max_completion_tokens", "n"];
const LONGEST_WAIT_SECONDS: f64 = 7.0 * 24.0 * 3600.0;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    pub api: Api,
    pub base_url: Option<String>,
    /// Several servers with the same model and settings, in place of `base_url`.
    pub base_urls: Vec<String>,
    pub model: Option<String>,
    /// The name of the variable that holds the key.
    pub api_key_env: Option<String>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub context_window: Option<u32>,
    pub tool_format: ToolFormat,
    /// Added to every request, such as `top_k` or `chat_template_kwargs`.
    pub extra_body: Map<String, Value>,
    /// How many requests the server works on at once. The rest wait here, where waiting is not charged.
    pub slots: Option<u32>,
    /// How long a request may go without output before it is tried again.
    pub stall_seconds: Option<f64>,
    /// How long to wait for a server that is away or busy before the run stops.
    pub patience_seconds: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    Embedded,
    Openai,
    Anthropic,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ToolFormat {
    /// Native where the model's template renders tools, text otherwise.
    #[default]
    Auto,
    Native,
    Text,
}

impl ModelConfig {
    pub fn sampling(&self) -> Sampling {
        Sampling { temperature: self.temperature, top_p: self.top_p }
    }

    pub(super) fn model_name(&self) -> Option<&str> {
        self.model.as_deref().map(str::trim).filter(|name| !name.is_empty())
    }

    pub(super) fn stall(&self) -> Duration {
        Duration::from_secs_f64(self.stall_seconds.unwrap_or(600.0))
    }

    pub(super) fn patience(&self) -> Duration {
        Duration::from_secs_f64(self.patience_seconds.unwrap_or(3600.0))
    }

    /// Refuses values that no server could honour. Reads no key and opens no connection.
    pub fn check(&self) -> Result<()> {
        let ranges = [
            ("temperature", self.temperature, 0.0, 2.0),
            ("top_p", self.top_p, 0.001, 1.0),
            ("context_window", self.context_window.map(f64::from), 256.0, 1e8),
            ("slots", self.slots.map(f64::from), 1.0, 4096.0),
            ("stall_seconds", self.stall_seconds, 0.01, LONGEST_WAIT_SECONDS),
            ("patience_seconds", self.patience_seconds, 0.0, LONGEST_WAIT_SECONDS),
        ];
        for (key, value, low, high) in ranges {
            if let Some(value) = value.filter(|value| !(low..=high).contains(value)) {
                return Err(Error::new(format!("{key} = {value} is out of range"))
                    .hint(format!("use a value from {low} to {high}, or leave {key} out")));
            }
        }
        if let Some(field) = RESERVED_FIELDS.iter().find(|field| self.extra_body.contains_key(**field)) {
            return Err(Error::new(format!("extra_body may not set `{field}`"))
                .hint("remove it: evolve fills this field in for each request"));
        }
        if self.api == Api::Embedded && self.tool_format == ToolFormat::Native {
            return Err(Error::new("the embedded model has no native tool format").hint("remove tool_format"));
        }
        if self.base_url.is_some() && !self.base_urls.is_empty() {
            return Err(
                Error::new("base_url and base_urls are both set").hint("list every server in base_urls")
            );
        }
        let server_keys = [
            ("base_urls", !self.base_urls.is_empty()),
            ("base_url", self.base_url.is_some()),
            ("api_key_env", self.api_key_env.is_some()),
            ("extra_body", !self.extra_body.is_empty()),
        ];
        match server_keys.iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) if self.api == Api::Embedded => {
                Err(Error::new(format!("{key} is set, but the embedded model uses no server"))
                    .hint(format!("add api = \"openai\" or api = \"anthropic\", or remove {key}")))
            }
            _ => Ok(()),
        }
    }
}
