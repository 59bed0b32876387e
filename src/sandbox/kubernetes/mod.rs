//! The Kubernetes sandbox: a Pod per trial.

mod cluster;
mod manifest;
mod pod;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::OnceCell;

use self::cluster::Cluster;
use self::pod::{Image, Pod};
use super::config::SandboxConfig;
use super::docker::Docker;
use super::engine::{Engine, Facts, Instance, Launch, OncePer};
use super::local::recipe::Recipe;
use crate::error::{Context, Error, Result};

pub struct Kubernetes {
    config: Arc<SandboxConfig>,
    /// Builds the images that need it.
    docker: Arc<Docker>,
    cluster: OnceCell<Cluster>,
    pushed: OncePer<Launch, String>,
    images: OncePer<String, Image>,
}

enum Source {
    Prebuilt(String),
    /// A Dockerfile that only copies files and sets variables is followed in a Pod of its base image.
    Base(String),
    Build {
        registry: String,
    },
}

impl Kubernetes {
    pub fn new(config: Arc<SandboxConfig>, docker: Arc<Docker>) -> Self {
        Self {
            config,
            docker,
            cluster: OnceCell::new(),
            pushed: OncePer::default(),
            images: OncePer::default(),
        }
    }

    async fn cluster(&self) -> Result<&Cluster> {
        self.cluster.get_or_try_init(|| Cluster::connect(&self.config.kubernetes)).await
    }

    fn source(&self, Launch { environment, .. }: &Launch) -> Result<Source> {
        if environment.compose_file().is_some() {
            return Err(Error::new("the task has a compose file, which a Pod cannot run")
                .hint("leave it out, or set kind = \"docker\" under [sandbox]"));
        } else if environment.image.is_some() || environment.dockerfile().is_none() {
            return Ok(Source::Prebuilt(
                environment.image.as_deref().unwrap_or(self.config.image()).to_owned(),
            ));
        }
        match (Recipe::read(environment)?, &self.config.kubernetes.registry) {
            (Ok(recipe), _) => Ok(Source::Base(recipe.base)),
            (Err(_), Some(registry)) => Ok(Source::Build { registry: registry.clone() }),
            (Err(obstacle), None) => Err(Error::new(format!("the task's image must be built, as {obstacle}"))
                .hint("set registry under [sandbox.kubernetes] to a repository that you can push to and the cluster can pull from")),
        }
    }

    async fn image(&self, launch: &Launch) -> Result<(Image, Option<Recipe>)> {
        let (cluster, source) = (self.cluster().await?, self.source(launch)?);
        cluster.close_network(launch).await?;
        let name = match &source {
            Source::Prebuilt(name) | Source::Base(name) => name.clone(),
            Source::Build { registry } => self.pushed.get(launch, self.docker.push(launch, registry)).await?,
        };
        let image = self.images.get(&name, Pod::inspect(cluster, &name, launch)).await.context(&name)?;
        let recipe = match source {
            Source::Base(_) => Recipe::read_on(&launch.environment, &image.workdir, image.env.clone())?.ok(),
            _ => None,
        };
        Ok((image, recipe))
    }
}

#[async_trait]
impl Engine for Kubernetes {
    async fn check(&self, launch: &Launch) -> Result<String> {
        self.source(launch)?;
        self.cluster().await?.close_network(launch).await?;
        Ok("kubernetes".into())
    }

    async fn prepare(&self, launch: &Launch) -> Result<Facts> {
        let (image, recipe) = self.image(launch).await?;
        recipe.map(|recipe| recipe.copies()).transpose()?;
        let mut facts = Facts::from([("engine".into(), "kubernetes".into())]);
        // A built image is known by its task's content.
        if !matches!(self.source(launch)?, Source::Build { .. }) {
            facts.insert("image".into(), format!("{} ({})", image.name, image.digest));
        }
        Ok(facts)
    }

    async fn start(&self, launch: &Launch) -> Result<Box<dyn Instance>> {
        let (image, recipe) = self.image(launch).await?;
        Ok(Box::new(Pod::start(self.cluster().await?, &image, recipe, launch).await?))
    }
}
