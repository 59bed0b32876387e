//! A running container, with a shell for each user that the trial needs.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use bollard::Docker;
use bollard::exec::{CreateExecOptions, StartExecOptions, StartExecResults};
use bollard::models::{ContainerConfig, HealthStatusEnum};
use bollard::query_parameters::EventsOptions;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use super::cleanup::Lease;
use crate::error::{Context, Error, Result};
use crate::sandbox::engine::{Instance, Launch};
use crate::sandbox::shell::{self, Shell};
use crate::sandbox::users::Users;
use crate::sandbox::{Role, SandboxError};

const HEALTH_POLL: Duration = Duration::from_millis(100);
const BLAME_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Container {
    client: Docker,
    name: String,
    users: Users,
    lease: Lease,
}

impl Container {
    pub async fn enter(client: &Docker, name: String, launch: &Launch, lease: Lease) -> Result<Self> {
        let environment = &launch.environment;
        let config = tokio::time::timeout(environment.build_timeout(), wait_until_healthy(client, &name))
            .await
            .context("the image's HEALTHCHECK did not pass")??;
        let open = async |user: String| Ok((open_shell(client, &name, &user).await?, ()));
        let (users, _) = Users::enter(environment, config.user, config.working_dir, open).await?;
        Ok(Self { client: client.clone(), name, users, lease })
    }

    async fn was_stopped_from_outside(&self) -> Result<bool> {
        let filters = HashMap::from([
            ("container".to_owned(), vec![self.name.clone()]),
            ("event".to_owned(), ["kill", "stop", "pause", "destroy"].map(String::from).into()),
        ]);
        let options = EventsOptions { since: Some("1".into()), until: None, filters: Some(filters) };
        // Docker closes a container's streams a moment before it records why.
        let event =
            tokio::time::timeout(Duration::from_secs(1), self.client.events(Some(options)).next()).await;
        self.client.inspect_container(&self.name, None).await?;
        Ok(event.is_ok())
    }
}

#[async_trait]
impl Instance for Container {
    fn workdir(&self) -> &str {
        &self.users.workdir
    }

    fn image_tests(&self) -> Option<&[u8]> {
        self.users.image_tests.as_deref()
    }

    fn shell(&self, role: Role) -> &Shell {
        self.users.shell(role)
    }

    async fn blame(&self) -> SandboxError {
        let cause = match tokio::time::timeout(BLAME_TIMEOUT, self.was_stopped_from_outside()).await {
            Ok(Ok(false)) => return SandboxError::Killed,
            Ok(Ok(true)) => "the container was stopped from outside".to_owned(),
            Ok(Err(error)) => format!("the container is gone: {error}"),
            Err(_) => "Docker has stopped answering".to_owned(),
        };
        Error::new(cause)
            .hint("check that Docker is running, and that nothing else removes its containers")
            .into()
    }

    async fn stop(&self) {
        self.lease.release().await;
    }
}

async fn wait_until_healthy(client: &Docker, name: &str) -> Result<ContainerConfig> {
    loop {
        let found = client.inspect_container(name, None).await?;
        let state = found.state.unwrap_or_default();
        if state.running != Some(true) {
            let code = state.exit_code.unwrap_or_default();
            return Err(Error::new(format!("the container stopped at once, with exit code {code}"))
                .hint("the image's ENTRYPOINT must end by running its arguments: exec \"$@\""));
        }
        match state.health.and_then(|health| health.status) {
            Some(HealthStatusEnum::STARTING) => tokio::time::sleep(HEALTH_POLL).await,
            Some(HealthStatusEnum::UNHEALTHY) => {
                return Err(
                    Error::new("the image's HEALTHCHECK keeps failing").hint("fix the task's service")
                );
            }
            _ => return Ok(found.config.unwrap_or_default()),
        }
    }
}

async fn open_shell(client: &Docker, container: &str, user: &str) -> Result<Shell> {
    let options = CreateExecOptions {
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        cmd: Some(shell::PROGRAM.into()),
        user: Some(user),
        working_dir: Some("/"),
        ..Default::default()
    };
    let exec = client.create_exec(container, options).await.context("cannot enter the container")?;
    let options = StartExecOptions { output_capacity: Some(1 << 16), ..Default::default() };
    let StartExecResults::Attached { mut output, input } = client.start_exec(&exec.id, Some(options)).await?
    else {
        return Err(Error::new("Docker did not attach to the container's shell"));
    };
    let (reader, mut unframed) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        while let Some(Ok(frame)) = output.next().await
            && unframed.write_all(frame.as_ref()).await.is_ok()
        {}
    });
    Shell::open(reader, input, &["/tmp", "/dev/shm"]).await
}
