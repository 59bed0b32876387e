//! A running container, with a shell for each user that the trial needs.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use bollard::Docker;
use bollard::exec::{CreateExecOptions, StartExecOptions, StartExecResults};
use bollard::models::{ContainerConfig, HealthStatusEnum};
use bollard::query_parameters::EventsOptions;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use tokio::io::AsyncWriteExt;

use super::cleanup::Lease;
use crate::error::{Context, Error, Result};
use crate::sandbox::engine::{Instance, Launch};
use crate::sandbox::shell::{self, Shell};
use crate::sandbox::{Command, Role, SandboxError, quote};

const ROOT: &str = "0";
const HEALTH_POLL: Duration = Duration::from_millis(100);
const BLAME_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IMAGE_TESTS_BYTES: usize = 1 << 30;

pub struct Container {
    client: Docker,
    name: String,
    workdir: String,
    agent_user: String,
    verifier_user: String,
    shells: HashMap<String, Shell>,
    image_tests: Option<Vec<u8>>,
    lease: Lease,
}

impl Container {
    pub async fn enter(client: &Docker, name: String, launch: &Launch, lease: Lease) -> Result<Self> {
        let environment = &launch.environment;
        let config = tokio::time::timeout(environment.build_timeout(), wait_until_healthy(client, &name))
            .await
            .context("the image's HEALTHCHECK did not pass")??;
        let given = |value: Option<String>| value.filter(|value| !value.is_empty());
        let workdir = given(environment.workdir.clone()).or(given(config.working_dir)).unwrap_or("/".into());
        let [agent_user, verifier_user] = [&environment.agent_user, &environment.verifier_user].map(|user| {
            let user = given(user.clone()).or(given(config.user.clone()));
            user.filter(|user| user != "root").unwrap_or(ROOT.into())
        });
        let mut users = vec![ROOT.to_owned(), agent_user.clone(), verifier_user.clone()];
        users.sort();
        users.dedup();
        let shells = try_join_all(users.iter().map(|user| open_shell(client, &name, user)))
            .await
            .hint("the image needs bash, coreutils and tar, and an entrypoint that keeps it running")?;
        let shells = users.into_iter().zip(shells).collect();
        let client = client.clone();
        let mut container =
            Self { client, name, workdir, agent_user, verifier_user, shells, image_tests: None, lease };
        container.image_tests = container.furnish().await?;
        Ok(container)
    }

    /// Makes the folders that Harbor would mount, and returns what the image has at /tests.
    async fn furnish(&self) -> Result<Option<Vec<u8>>> {
        let script = format!(
            "hash tar && mkdir -p -- {} && mkdir -pm 777 /logs/{{agent,verifier,artifacts}} || exit
            [ ! -d /tests ] || tar -cf - -C /tests . 2>/dev/null",
            quote(&self.workdir)
        );
        let command =
            Command { keep_bytes: MAX_IMAGE_TESTS_BYTES, ..Command::housekeeping(Role::Root, script) };
        let output =
            self.shell(Role::Root).run("/", command).await.context("the container stopped at once")?;
        if !output.succeeded() {
            return Err(Error::new(format!("cannot set up the container: {}", output.text().trim()))
                .hint("the image needs bash, coreutils and tar"));
        }
        Ok(Some(output.bytes).filter(|tar| !tar.is_empty()))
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
        &self.workdir
    }

    fn image_tests(&self) -> Option<&[u8]> {
        self.image_tests.as_deref()
    }

    fn shell(&self, role: Role) -> &Shell {
        &self.shells[match role {
            Role::Agent => &self.agent_user,
            Role::Verifier => &self.verifier_user,
            Role::Root => ROOT,
        }]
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
