//! Picks the engine for an environment and applies the user's permissions.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::docker::Docker;
use super::engine::{Engine, Facts, Launch};
use super::local::{self, Local};
use super::running::Running;
use super::{Environment, Kind, Sandbox, SandboxConfig, SandboxError};
use crate::error::{Context, Error, Result};

/// Clones share what has been proved and built.
#[derive(Clone)]
pub struct Sandboxes {
    pub(super) config: Arc<SandboxConfig>,
    local: Arc<Local>,
    docker: Arc<Docker>,
    /// `None` in a build without it.
    kubernetes: Option<Arc<dyn Engine>>,
}

impl Sandboxes {
    pub fn new(config: &SandboxConfig) -> Self {
        let docker = Arc::new(Docker::new(config.image()));
        let config = Arc::new(config.clone());
        #[cfg(feature = "kubernetes")]
        let kubernetes =
            Some(Arc::new(super::kubernetes::Kubernetes::new(config.clone(), docker.clone())) as _);
        #[cfg(not(feature = "kubernetes"))]
        let kubernetes = None;
        Self { config, local: Arc::default(), docker, kubernetes }
    }

    /// Finds what would refuse an environment, short of building or pulling its images. Names its engines.
    pub async fn check(&self, environment: &Environment) -> Result<Vec<String>> {
        let mut engines = Vec::new();
        for environment in std::iter::once(environment).chain(&environment.separate_verifiers) {
            let launch = self.launch(environment)?;
            engines.push(self.engine(environment).await?.check(&launch).await?);
        }
        Ok(engines)
    }

    /// Makes sure that `start` can work, and returns the facts that belong to a trial's conditions.
    pub async fn prepare(&self, environment: &Environment) -> Result<BTreeMap<String, String>> {
        let mut facts = self.prepare_one(environment).await?;
        for verifier in &environment.separate_verifiers {
            let own = self.prepare_one(verifier).await.context("the task's separate verifier")?;
            facts.extend(own.into_iter().map(|(name, value)| (format!("verifier {name}"), value)));
        }
        Ok(facts)
    }

    pub async fn start(&self, environment: &Environment) -> Result<Box<dyn Sandbox>, SandboxError> {
        let launch = self.launch(environment)?;
        let instance = self.engine(environment).await?.start(&launch).await?;
        Ok(Box::new(Running::set_up(self.clone(), instance, environment).await?))
    }

    async fn prepare_one(&self, environment: &Environment) -> Result<Facts> {
        let launch = self.launch(environment)?;
        let mut facts = self.engine(environment).await?.prepare(&launch).await?;
        facts.insert("network".into(), if launch.network { "on" } else { "off" }.into());
        Ok(facts)
    }

    fn launch(&self, environment: &Environment) -> Result<Launch> {
        if !environment.unsupported.is_empty() {
            let needs = environment.unsupported.join(" and ");
            return Err(Error::new(format!("the task needs {needs}, which no sandbox here provides"))
                .hint("leave this task out of the task folder"));
        }
        self.config.resolve(&environment.verifier_env)?;
        let listed = self.config.pass_env.iter();
        Ok(Launch {
            environment: environment.clone(),
            network: environment.network && self.config.allow_network,
            env: self.config.resolve(&environment.env)?,
            host_env: listed.filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))).collect(),
        })
    }

    async fn engine(&self, environment: &Environment) -> Result<&dyn Engine> {
        if self.config.kind == Kind::Docker {
            return Ok(&*self.docker);
        } else if self.config.kind == Kind::Kubernetes {
            let missing = || {
                Error::new("this build of evolve has no Kubernetes")
                    .hint("reinstall with the default features")
            };
            return self.kubernetes.as_deref().ok_or_else(missing);
        }
        let Some(obstacle) = local::obstacle(environment)? else { return Ok(&*self.local) };
        let need = format!("the task needs Docker, as {obstacle}");
        if self.config.kind == Kind::Local {
            return Err(Error::new(need).hint("set kind = \"auto\" under [sandbox] in evolve.toml"));
        }
        self.docker.client().await.context(need)?;
        Ok(&*self.docker)
    }
}
