//! `evolve.toml`.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::gate::GateConfig;
use crate::model::ModelConfig;
use crate::sandbox::SandboxConfig;
use crate::split::SplitConfig;
use crate::teacher::TeacherConfig;
use crate::trial::{Events, Rig, RunConfig};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub tasks: PathBuf,
    pub student: ModelConfig,
    pub teacher: TeacherConfig,
    pub sandbox: SandboxConfig,
    pub run: RunConfig,
    pub split: SplitConfig,
    pub gate: GateConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            tasks: "tasks".into(),
            student: ModelConfig::default(),
            teacher: TeacherConfig::default(),
            sandbox: SandboxConfig::default(),
            run: RunConfig::default(),
            split: SplitConfig::default(),
            gate: GateConfig::default(),
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_BYTES) {
            return Err(Error::new(format!("{} is over 1 MiB", path.display()))
                .hint("check that it is the right file"));
        }
        Self::parse(&read_text(path)?).context(path.display())
    }

    fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text).map_err(|error| explain(&error, text))?;
        config.student.check().context("[student]")?;
        config.teacher.validate()?;
        config.run.validate()?;
        config.split.validate()?;
        config.gate.validate()?;
        Ok(config)
    }

    pub fn schema() -> String {
        format!("{:#}\n", schemars::schema_for!(Self).as_value())
    }

    pub fn rig(&self, events: Events) -> Rig {
        Rig::new(&self.run, &self.student, &self.sandbox, events)
    }
}

/// Names the line without quoting it, as someone may have pasted a key there.
fn explain(error: &toml::de::Error, text: &str) -> Error {
    let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
    let message = error.message().trim();
    let mut quoted = message.split('`').skip(1).step_by(2);
    let nearest = quoted.next().filter(|_| message.starts_with("unknown")).and_then(|written| {
        let likeness =
            quoted.map(|known| (strsim::jaro_winkler(&written.trim().to_lowercase(), known), known));
        likeness.filter(|(likeness, _)| *likeness > 0.75).max_by(|a, b| a.0.total_cmp(&b.0))
    });
    let hint = nearest
        .map_or("correct or remove that line".to_owned(), |(_, known)| format!("did you mean `{known}`?"));
    Error::new(format!("line {line}: {message}")).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_gets_its_line_and_a_suggestion() {
        let error = Config::parse("[run]\n\nconcurency = 2\n").unwrap_err();
        assert!(error.message.starts_with("line 3: unknown field `concurency`"), "{error}");
        assert_eq!(error.hint.unwrap(), "did you mean `concurrency`?");
        assert_eq!(
            Config::parse("[student]\napi = \"OpenAI\"").unwrap_err().hint.unwrap(),
            "did you mean `openai`?"
        );
    }

    #[test]
    fn a_pasted_key_is_not_echoed() {
        let error = Config::parse("[teacher]\napi_key = \"sk-secret\"").unwrap_err();
        assert!(!format!("{error:?}").contains("sk-secret"));
        assert_eq!(error.hint.unwrap(), "did you mean `api_key_env`?");
    }

    #[test]
    fn the_shipped_file_holds_the_defaults() {
        let shipped = Config::parse(include_str!("../../evolve.toml")).unwrap();
        assert_eq!(format!("{shipped:?}"), format!("{:?}", Config::default()));
    }
}
