//! The Docker sandbox: a container per trial, or a compose project.

mod cleanup;
mod client;
mod compose;
mod compose_rules;
mod container;
mod image;

use std::collections::HashMap;

use async_trait::async_trait;
use bollard::models::{ContainerCreateBody, HostConfig};
use bollard::query_parameters::CreateContainerOptions;
use tokio::sync::OnceCell;

use self::cleanup::Lease;
use self::compose::Project;
use self::container::Container;
use self::image::Build;
use super::engine::{Engine, Facts, IDLE, Instance, Launch, OncePer};
use super::{Environment, MAX_PROCESSES};
use crate::error::{Context, Error, Result};

pub struct Docker {
    /// For environments that name no image of their own.
    default_image: String,
    client: OnceCell<bollard::Docker>,
    plans: OncePer<Launch, Plan>,
}

/// What to start, once everything has been pulled or built.
#[derive(Clone)]
enum Plan {
    Image(String),
    Compose(Project),
}

impl Docker {
    pub fn new(default_image: &str) -> Self {
        Self { default_image: default_image.to_owned(), client: OnceCell::new(), plans: OncePer::default() }
    }

    pub async fn client(&self) -> Result<&bollard::Docker> {
        let connect = async || {
            let client = client::connect().await?;
            cleanup::remove_orphans(&client).await;
            Ok(client)
        };
        self.client.get_or_try_init(connect).await
    }

    /// Trials of one task that start together wait for the same build.
    async fn plan(&self, launch: &Launch) -> Result<Plan> {
        let client = self.client().await?;
        let limit = launch.environment.build_timeout();
        let make = async {
            tokio::time::timeout(limit, self.make_plan(client, launch)).await.map_err(|_| {
                Error::new(format!("the task's image was not ready within {} s", limit.as_secs_f64())).hint(
                    "run the command again, or raise build_timeout_sec under [environment] in task.toml",
                )
            })?
        };
        self.plans.get(launch, make).await
    }

    /// Builds the image, and pushes it with the user's own registry login. Returns its name there.
    #[cfg(feature = "kubernetes")]
    pub async fn push(&self, launch: &Launch, repository: &str) -> Result<String> {
        let Plan::Image(built) = self.plan(launch).await? else {
            unreachable!("compose files are refused first")
        };
        let name = format!(
            "{}:{}",
            repository.trim(),
            image::content(self.client().await?, &built).await?
                + built.rsplit(':').next().unwrap_or_default()
        );
        for arguments in [vec!["tag", "--", &built, &name], vec!["push", "--quiet", "--", &name]] {
            let pushed = client::output(client::command()?.args(arguments), &[]).await;
            pushed
                .context(format_args!("cannot push {name}"))
                .hint("check registry under [sandbox.kubernetes], and `docker login`")?;
        }
        Ok(name)
    }

    async fn make_plan(&self, client: &bollard::Docker, launch: &Launch) -> Result<Plan> {
        let Environment { image, context, .. } = &launch.environment;
        if let Some(file) = launch.environment.compose_file() {
            return Ok(Plan::Compose(Project::prepare(client, &file, launch).await?));
        }
        Ok(Plan::Image(match (image, context) {
            (None, Some(context)) => {
                Build { context: context.clone(), ..Build::default() }.run(client).await?
            }
            _ => image::pull(client, image.as_ref().unwrap_or(&self.default_image)).await?,
        }))
    }
}

#[async_trait]
impl Engine for Docker {
    async fn check(&self, launch: &Launch) -> Result<String> {
        self.client().await?;
        if let Some(file) = launch.environment.compose_file() {
            Project::read(&file, launch).await?;
        }
        Ok("docker".into())
    }

    async fn prepare(&self, launch: &Launch) -> Result<Facts> {
        self.plan(launch).await?;
        let mut facts = Facts::from([("engine".into(), "docker".into())]);
        // A name such as `latest` can come to mean other files, which the task's own digest would not show.
        let Environment { image, .. } = &launch.environment;
        if let Some(name) =
            image.as_ref().or((!launch.environment.is_described()).then_some(&self.default_image))
        {
            facts.insert(
                "image".into(),
                format!("{name} ({})", image::content(self.client().await?, name).await?),
            );
        }
        Ok(facts)
    }

    async fn start(&self, launch: &Launch) -> Result<Box<dyn Instance>> {
        let plan = self.plan(launch).await?;
        let client = self.client().await?;
        client::wait_for(client).await;
        let lease = Lease::new(client, matches!(plan, Plan::Compose(_)));
        let name = match plan {
            Plan::Image(image) => run(client, image, launch, &lease).await?,
            Plan::Compose(project) => project.up(launch, &lease).await?,
        };
        Ok(Box::new(Container::enter(client, name, launch, lease).await?))
    }
}

async fn run(client: &bollard::Docker, image: String, launch: &Launch, lease: &Lease) -> Result<String> {
    let memory = launch.environment.memory_mb.map(|megabytes| megabytes.saturating_mul(1 << 20) as i64);
    let host = HostConfig {
        network_mode: (!launch.network).then(|| "none".into()),
        nano_cpus: client::cpus(client, &launch.environment).await?.map(|cpus| (cpus * 1e9) as i64),
        memory,
        memory_swap: memory,
        pids_limit: Some(MAX_PROCESSES.into()),
        ..HostConfig::default()
    };
    let body = ContainerCreateBody {
        image: Some(image),
        cmd: Some(IDLE.map(String::from).into()),
        env: Some(launch.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
        labels: Some(HashMap::from(lease.labels())),
        host_config: Some(host),
        ..ContainerCreateBody::default()
    };
    let options = CreateContainerOptions { name: Some(lease.name.clone()), ..Default::default() };
    client.create_container(Some(options), body).await.context("cannot create the container")?;
    client.start_container(&lease.name, None).await.context("cannot start the container")?;
    Ok(lease.name.clone())
}
