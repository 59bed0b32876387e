//! From an `[environment]` table to what a sandbox has to provide.

use std::path::Path;

use serde_json::Value;

use super::manifest::{Access, EnvironmentTable, HealthcheckTable};
use crate::error::{Error, Result};
use crate::sandbox::Environment;

impl EnvironmentTable {
    /// `access` is that of the agent or verifier that will run here, if it states its own.
    pub fn read(
        &self,
        context: &Path,
        image: Option<&String>,
        access: Option<Access>,
    ) -> Result<Environment> {
        let access = access.unwrap_or(self.access());
        if self.workdir.as_ref().is_some_and(|workdir| !workdir.starts_with('/')) {
            return Err(Error::new("workdir is not an absolute path").hint("write it like \"/app\""));
        }
        let mut environment = Environment {
            context: context.is_dir().then(|| context.to_owned()),
            build_timeout: self.build_timeout_sec.map(|timeout| timeout.0),
            workdir: self.workdir.clone(),
            env: self.env.clone(),
            network: access == Access::Public,
            cpus: self.cpus,
            memory_mb: megabytes("memory", self.memory_mb, &self.memory)?,
            storage_mb: megabytes("storage", self.storage_mb, &self.storage)?,
            healthcheck: self.healthcheck.as_ref().map(HealthcheckTable::with_defaults),
            ..Environment::default()
        };
        if !environment.is_described() {
            if image.is_none() {
                return Err(Error::new("the task has no environment")
                    .hint("add environment/Dockerfile, or set docker_image under [environment]"));
            }
            environment.uploads.extend(environment.context.clone().map(|files| (files, ".".into())));
        }
        environment.image = image.cloned();
        let needs = [
            (self.gpus > 0, "a GPU"),
            (self.tpu.is_some(), "a TPU"),
            (
                self.os.as_ref().is_some_and(|os| !os.eq_ignore_ascii_case("linux")),
                "a system other than Linux",
            ),
            (!self.mcp_servers.is_empty(), "MCP servers"),
            (access == Access::Allowlist, "a host allowlist"),
        ];
        refuse(&mut environment, needs);
        Ok(environment)
    }

    pub fn access(&self) -> Access {
        self.network_mode.unwrap_or(match self.allow_internet {
            _ if !self.allowed_hosts.is_empty() => Access::Allowlist,
            Some(false) => Access::NoNetwork,
            _ => Access::Public,
        })
    }
}

/// Records each need that applies, once.
pub fn refuse<'a>(environment: &mut Environment, needs: impl IntoIterator<Item = (bool, &'a str)>) {
    for (applies, need) in needs {
        if applies && !environment.unsupported.iter().any(|known| known == need) {
            environment.unsupported.push(need.to_owned());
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
