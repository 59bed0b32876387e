//! Picks the engine for an environment and applies the user's permissions.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::engine::{Engine, Launch};
use super::local::{self, Local};
use super::running::Origin;
use super::{Environment, Kind, Sandbox, SandboxConfig, SandboxError};
use crate::error::{Error, Result};

pub struct Sandboxes {
    config: Arc<SandboxConfig>,
    local: Arc<Local>,
}

impl Sandboxes {
    pub fn new(config: &SandboxConfig) -> Self {
        Self { config: Arc::new(config.clone()), local: Arc::default() }
    }

    /// Makes sure that `start` can work, and returns the facts that belong to a trial's conditions.
    pub async fn prepare(&self, environment: &Environment) -> Result<BTreeMap<String, String>> {
        let Origin { engine, launch, .. } = self.origin(environment)?;
        self.config.resolve(&environment.verifier_env)?;
        let mut facts = engine.prepare(&launch).await?;
        facts.insert("network".into(), if launch.network { "on" } else { "off" }.into());
        Ok(facts)
    }

    pub async fn start(&self, environment: &Environment) -> Result<Box<dyn Sandbox>, SandboxError> {
        Ok(self.origin(environment)?.start().await?)
    }

    fn origin(&self, environment: &Environment) -> Result<Origin> {
        if !environment.unsupported.is_empty() {
            let needs = environment.unsupported.join(" and ");
            return Err(Error::new(format!("the task needs {needs}, which no sandbox here provides"))
                .hint("leave this task out of the task folder"));
        }
        let launch = Launch {
            environment: environment.clone(),
            network: environment.network && self.config.allow_network,
            env: self.config.resolve(&environment.env)?,
        };
        Ok(Origin { config: self.config.clone(), engine: self.engine(environment)?, launch })
    }

    fn engine(&self, environment: &Environment) -> Result<Arc<dyn Engine>> {
        match (self.config.kind, local::obstacle(environment)?) {
            (Kind::Auto | Kind::Local, None) => Ok(self.local.clone()),
            (_, Some(obstacle)) => Err(Error::new(format!("the task needs Docker: {obstacle}"))),
            (Kind::Docker, None) => Err(Error::new("this build has no Docker sandbox")),
        }
    }
}
