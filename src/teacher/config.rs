//! The `[teacher]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::format::label;
use crate::model::{Api, ModelConfig};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TeacherApi {
    #[default]
    Library,
    Anthropic,
    Openai,
    Command,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TeacherConfig {
    pub api: TeacherApi,
    pub base_url: Option<String>,
    pub model: Option<String>,
    pub api_key_env: Option<String>,
    pub extra_body: Map<String, Value>,
    pub max_tokens: u32,
    pub command: Option<CommandLine>,
    /// The longest wait for one reply.
    pub seconds: u32,
    /// Attempts per Dev task for each new parent.
    pub dev_attempts: u32,
    /// Chances to correct a proposal that is refused before any trial.
    pub corrections: u32,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a shell command, or a list of a program and its arguments")]
pub enum CommandLine {
    Shell(String),
    Words(Vec<String>),
}

impl Default for TeacherConfig {
    fn default() -> Self {
        Self {
            api: TeacherApi::default(),
            base_url: None,
            model: None,
            api_key_env: None,
            extra_body: Map::new(),
            max_tokens: 16_000,
            command: None,
            seconds: 1800,
            dev_attempts: 1,
            corrections: 2,
        }
    }
}

impl TeacherConfig {
    pub fn validate(&self) -> Result<()> {
        let api = label(&self.api);
        let served = matches!(self.api, TeacherApi::Anthropic | TeacherApi::Openai);
        if self.dev_attempts == 0 || self.max_tokens == 0 || self.seconds == 0 {
            Err(Error::new("[teacher] dev_attempts, max_tokens and seconds must be at least 1")
                .hint("correct or remove the key"))
        } else if self.api == TeacherApi::Command && self.command.is_none() {
            Err(Error::new("[teacher] has no command").hint("add command = [\"program\", \"argument\"]"))
        } else if self.api != TeacherApi::Command && self.command.is_some() {
            Err(Error::new(format!("[teacher] has a command, but its api is {api}"))
                .hint("set api = \"command\""))
        } else if !served && (self.model.is_some() || self.base_url.is_some()) {
            Err(Error::new(format!("[teacher] names a model or a server, but its api is {api}"))
                .hint("set api = \"anthropic\" or api = \"openai\""))
        } else {
            Ok(())
        }
    }

    pub(super) fn served_by(&self, api: Api) -> ModelConfig {
        ModelConfig {
            api,
            base_url: self.base_url.clone(),
            model: self.model.clone(),
            api_key_env: self.api_key_env.clone(),
            extra_body: self.extra_body.clone(),
            ..ModelConfig::default()
        }
    }

    pub(super) fn command_words(&self) -> Vec<String> {
        match &self.command {
            Some(CommandLine::Shell(script)) => vec!["sh".into(), "-c".into(), script.clone()],
            Some(CommandLine::Words(words)) => words.clone(),
            None => Vec::new(),
        }
    }
}
