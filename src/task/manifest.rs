//! The shape of `task.toml` and of the YAML in `task.md`. Unknown keys are ignored, as Harbor ignores them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::sandbox::{Healthcheck, Variables};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub metadata: BTreeMap<String, Value>,
    pub agent: Phase,
    pub verifier: Phase,
    #[serde(alias = "oracle")]
    pub solution: SolutionTable,
    #[serde(alias = "sandbox")]
    pub environment: EnvironmentTable,
    /// SkillsBench's short form of `docker_image`.
    pub image: Option<String>,
    pub artifacts: Vec<Artifact>,
    pub steps: Vec<StepTable>,
    pub multi_step_reward_strategy: Combine,
}

/// How the rewards of steps become the trial's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Combine {
    #[default]
    Mean,
    Final,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StepTable {
    pub name: String,
    pub agent: Phase,
    pub verifier: Phase,
    pub min_reward: Option<MinReward>,
    pub healthcheck: Option<HealthcheckTable>,
    pub artifacts: Vec<Artifact>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number, or a table of numbers")]
pub enum MinReward {
    Reward(f64),
    ByKey(BTreeMap<String, f64>),
}

/// The agent's table or the verifier's.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub timeout_sec: Option<Seconds>,
    pub env: Variables,
    pub user: Option<User>,
    pub network_mode: Option<Access>,
    pub environment_mode: Option<Mode>,
    pub environment: Option<EnvironmentTable>,
    pub collect: Vec<CollectTable>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub service: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Shared,
    Separate,
}

#[derive(Deserialize)]
pub struct CollectTable {
    pub command: String,
    pub service: Option<String>,
    pub timeout_sec: Option<Seconds>,
    pub user: Option<User>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SolutionTable {
    env: Variables,
    /// Older SkillsBench tasks put their variables straight in the table.
    #[serde(flatten)]
    loose: BTreeMap<String, Value>,
}

impl SolutionTable {
    pub fn variables(&self) -> Variables {
        let loose =
            self.loose.iter().filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())));
        loose.chain(self.env.clone()).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EnvironmentTable {
    pub build_timeout_sec: Option<Seconds>,
    #[serde(alias = "image")]
    pub docker_image: Option<String>,
    pub os: Option<String>,
    pub cpus: Option<f64>,
    pub memory_mb: Option<u64>,
    pub memory: Value,
    pub storage_mb: Option<u64>,
    pub storage: Value,
    pub gpus: u32,
    pub tpu: Option<IgnoredAny>,
    pub workdir: Option<String>,
    pub env: Variables,
    pub skills_dir: Option<String>,
    pub network_mode: Option<Access>,
    pub allowed_hosts: Vec<String>,
    pub allow_internet: Option<bool>,
    pub healthcheck: Option<HealthcheckTable>,
    pub mcp_servers: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct HealthcheckTable {
    command: String,
    interval_sec: Option<Seconds>,
    timeout_sec: Option<Seconds>,
    start_period_sec: Option<Seconds>,
    start_interval_sec: Option<Seconds>,
    retries: Option<u32>,
}

impl HealthcheckTable {
    pub fn with_defaults(&self) -> Healthcheck {
        Healthcheck {
            command: self.command.clone(),
            interval: Seconds::or(self.interval_sec, 5),
            timeout: Seconds::or(self.timeout_sec, 30),
            start_period: Seconds::or(self.start_period_sec, 0),
            start_interval: Seconds::or(self.start_interval_sec, 5),
            retries: self.retries.unwrap_or(3),
        }
    }
}

/// A file or folder that is carried to a separate verifier.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "ArtifactEntry")]
pub struct Artifact {
    pub source: String,
    /// Patterns for `tar --exclude`.
    pub exclude: Vec<String>,
    pub service: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a path, or a table with a source")]
enum ArtifactEntry {
    Path(String),
    Table {
        source: String,
        #[serde(default)]
        exclude: Vec<String>,
        service: Option<String>,
    },
}

impl From<ArtifactEntry> for Artifact {
    fn from(entry: ArtifactEntry) -> Self {
        match entry {
            ArtifactEntry::Path(source) => Self { source, ..Self::default() },
            ArtifactEntry::Table { source, exclude, service } => Self { source, exclude, service },
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Public,
    NoNetwork,
    Allowlist,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a user's name or number")]
pub enum User {
    Name(String),
    Id(u32),
}

impl User {
    pub fn name(&self) -> String {
        match self {
            Self::Id(0) => "root".into(),
            Self::Id(id) => id.to_string(),
            Self::Name(name) => name.clone(),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl Seconds {
    pub fn or(given: Option<Self>, seconds: u64) -> Duration {
        given.map_or(Duration::from_secs(seconds), |given| given.0)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let valid = (0.0..=1e9).contains(&seconds);
        valid.then(|| Self(Duration::from_secs_f64(seconds))).ok_or("expected seconds, from 0 to 1e9")
    }
}
