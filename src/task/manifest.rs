//! `task.toml`, in both of Harbor's spellings. Unknown keys are ignored, as Harbor ignores them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::sandbox::{Environment, Healthcheck, Variables};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    metadata: BTreeMap<String, Value>,
    pub agent: Phase,
    pub verifier: Phase,
    pub solution: Phase,
    environment: EnvironmentTable,
    steps: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub timeout_sec: Option<Seconds>,
    pub env: Variables,
    user: Option<User>,
    network_mode: Option<Access>,
    environment_mode: Option<String>,
    environment: Option<EnvironmentTable>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EnvironmentTable {
    build_timeout_sec: Option<Seconds>,
    #[serde(alias = "image")]
    docker_image: Option<String>,
    os: Option<String>,
    cpus: Option<f64>,
    memory_mb: Option<u64>,
    memory: Value,
    storage_mb: Option<u64>,
    storage: Value,
    gpus: u32,
    tpu: Option<IgnoredAny>,
    workdir: Option<String>,
    env: Variables,
    network_mode: Option<Access>,
    allowed_hosts: Vec<String>,
    allow_internet: Option<bool>,
    healthcheck: Option<HealthcheckTable>,
    mcp_servers: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct HealthcheckTable {
    command: String,
    interval_sec: Option<Seconds>,
    timeout_sec: Option<Seconds>,
    start_period_sec: Option<Seconds>,
    start_interval_sec: Option<Seconds>,
    retries: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Access {
    Public,
    NoNetwork,
    Allowlist,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a user's name or number")]
enum User {
    Name(String),
    Id(u32),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let valid = (0.0..=1e9).contains(&seconds);
        valid.then(|| Self(Duration::from_secs_f64(seconds))).ok_or("expected seconds, from 0 to 1e9")
    }
}

impl Manifest {
    pub fn label(&self, key: &str) -> String {
        let text = self.metadata.get(key).and_then(Value::as_str).map(str::trim);
        text.filter(|text| !text.is_empty()).unwrap_or("unknown").to_owned()
    }

    pub fn verifier_timeout(&self) -> Duration {
        self.verifier.timeout_sec.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0)
    }

    pub fn environment(&self, dir: &Path) -> Result<Environment> {
        let table = &self.environment;
        let [agent, verifier] =
            [&self.agent, &self.verifier].map(|it| it.network_mode.unwrap_or(table.network()));
        let separate = self.verifier.environment.is_some()
            || self.verifier.environment_mode.as_deref() == Some("separate");
        let unsupported = [
            (table.gpus > 0, "a GPU"),
            (table.tpu.is_some(), "a TPU"),
            (table.os.as_ref().is_some_and(|os| !os.eq_ignore_ascii_case("linux")), "Windows"),
            (!table.mcp_servers.is_empty(), "MCP servers"),
            ([agent, verifier].contains(&Access::Allowlist), "a host allowlist"),
            (agent != verifier, "a network that changes between the agent and the verifier"),
            (!self.steps.is_empty(), "several steps"),
            (separate, "a separate verifier"),
        ];
        let environment = Environment {
            context: Some(dir.join("environment")).filter(|context| context.is_dir()),
            image: table.docker_image.clone(),
            build_timeout: table.build_timeout_sec.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            workdir: table.workdir.clone(),
            env: table.env.clone(),
            verifier_env: self.verifier.env.clone(),
            network: agent == Access::Public,
            cpus: table.cpus,
            memory_mb: megabytes("memory", table.memory_mb, &table.memory)?,
            storage_mb: megabytes("storage", table.storage_mb, &table.storage)?,
            agent_user: self.agent.user(),
            verifier_user: self.verifier.user(),
            healthcheck: table.healthcheck.as_ref().map(HealthcheckTable::with_defaults),
            unsupported: unsupported.iter().filter(|need| need.0).map(|need| need.1.into()).collect(),
        };
        if !environment.is_described() {
            return Err(Error::new("the task has no environment")
                .hint("add environment/Dockerfile, or set docker_image under [environment]"));
        }
        Ok(environment)
    }
}

impl Phase {
    fn user(&self) -> Option<String> {
        self.user.as_ref().map(|user| match user {
            User::Name(name) => name.clone(),
            User::Id(id) => id.to_string(),
        })
    }
}

impl EnvironmentTable {
    fn network(&self) -> Access {
        self.network_mode.unwrap_or(match self.allow_internet {
            _ if !self.allowed_hosts.is_empty() => Access::Allowlist,
            Some(false) => Access::NoNetwork,
            _ => Access::Public,
        })
    }
}

impl HealthcheckTable {
    fn with_defaults(&self) -> Healthcheck {
        let or =
            |given: Option<Seconds>, seconds| given.map_or(Duration::from_secs(seconds), |given| given.0);
        Healthcheck {
            command: self.command.clone(),
            interval: or(self.interval_sec, 5),
            timeout: or(self.timeout_sec, 30),
            start_period: or(self.start_period_sec, 0),
            start_interval: or(self.start_interval_sec, 5),
            retries: self.retries.unwrap_or(3),
        }
    }
}

/// Reconciles `memory_mb = 2048` with the older `memory = "2G"`.
fn megabytes(key: &str, current: Option<u64>, older: &Value) -> Result<Option<u64>> {
    let Some(text) = older.as_str() else { return Ok(current) };
    let upper = text.trim().to_uppercase();
    let size = [('G', 1024.0), ('M', 1.0), ('K', 1.0 / 1024.0)].iter().find_map(|&(unit, factor)| {
        let number: f64 = upper.strip_suffix(unit)?.parse().ok()?;
        (number.is_finite() && number >= 0.0).then_some((number * factor) as u64)
    });
    match (size, current) {
        (None, _) => Err(Error::new(format!("{key} = {text:?} is not a size"))
            .hint(format!("write it like \"2G\" or \"512M\", or use {key}_mb"))),
        (Some(size), Some(current)) if size != current => {
            Err(Error::new(format!("{key} and {key}_mb disagree")).hint(format!("keep only {key}_mb")))
        }
        _ => Ok(size),
    }
}
