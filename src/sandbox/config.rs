//! The `[sandbox]` table.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Variables;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub kind: Kind,
    /// Lets tasks that ask for the network have it.
    pub allow_network: bool,
    /// The host variables that a task may ask for with `${NAME}`.
    pub pass_env: Vec<String>,
    /// The image for work that names none, such as `solve`, when it runs in a container.
    pub image: Option<String>,
    pub kubernetes: KubernetesConfig,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KubernetesConfig {
    /// By default, the kubeconfig's current context.
    pub context: Option<String>,
    /// By default, the context's own.
    pub namespace: Option<String>,
    /// The repository that built images are pushed to, such as registry.example.com/team/tasks.
    pub registry: Option<String>,
    /// The Secret with which the cluster pulls images.
    pub pull_secret: Option<String>,
    pub node_selector: BTreeMap<String, String>,
    /// When a Pod stops by itself, should evolve never remove it.
    pub deadline_seconds: NonZeroU32,
}

impl Default for KubernetesConfig {
    fn default() -> Self {
        Self {
            context: None,
            namespace: None,
            registry: None,
            pull_secret: None,
            node_selector: BTreeMap::new(),
            deadline_seconds: NonZeroU32::new(12 * 3600).expect("it is not zero"),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Local where a task can run there, else Docker.
    #[default]
    Auto,
    Local,
    Docker,
    Kubernetes,
}

static HOST_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-(.*))?\}$").expect("a valid pattern"));

impl SandboxConfig {
    pub(super) fn image(&self) -> &str {
        self.image.as_deref().unwrap_or("python:3.12-bookworm")
    }

    /// Replaces each value that is `${NAME}` or `${NAME:-default}`. An unlisted variable counts as unset.
    pub(super) fn resolve(&self, variables: &Variables) -> Result<Vec<(String, String)>> {
        let resolve = |(name, value): (&String, &String)| match HOST_VARIABLE.captures(value) {
            Some(reference) => Ok((name.clone(), self.host_value(&reference)?)),
            None => Ok((name.clone(), value.clone())),
        };
        variables.iter().map(resolve).collect()
    }

    fn host_value(&self, reference: &Captures) -> Result<String> {
        let name = &reference[1];
        let listed = self.pass_env.iter().any(|allowed| allowed == name);
        let value = listed.then(|| std::env::var(name).ok()).flatten();
        value.or_else(|| Some(reference.get(2)?.as_str().to_owned())).ok_or_else(|| {
            let hint = if listed {
                format!("set {name} in your shell")
            } else {
                format!("if the task may have it, add \"{name}\" to pass_env under [sandbox] in evolve.toml")
            };
            Error::new(format!("the task needs the host variable {name}")).hint(hint)
        })
    }
}
