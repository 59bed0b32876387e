//! The `[sandbox]` table.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

use super::Variables;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub kind: Kind,
    /// Lets tasks that ask for the network have it.
    pub allow_network: bool,
    /// The host variables that a task may ask for with `${NAME}`.
    pub pass_env: Vec<String>,
    /// The image for work that names none, such as `solve`, when it runs in Docker.
    pub image: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Local where a task can run there, else Docker.
    #[default]
    Auto,
    Local,
    Docker,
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
