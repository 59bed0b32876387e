//! The `Sandbox` that every engine's instances are used through.

use std::time::{Duration, Instant};

use async_trait::async_trait;

use super::engine::Instance;
use super::{
    Command, Environment, Healthcheck, Output, Role, Sandbox, SandboxError, Sandboxes, Variables, pack,
    upload,
};
use crate::error::{Error, Result};

const STOP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Running {
    sandboxes: Sandboxes,
    instance: Box<dyn Instance>,
}

impl Running {
    /// No agent has run yet, so every failure here is the rig's.
    pub async fn set_up(
        sandboxes: Sandboxes,
        instance: Box<dyn Instance>,
        environment: &Environment,
    ) -> Result<Self> {
        let sandbox = Self { sandboxes, instance };
        for (folder, to) in &environment.uploads {
            upload(&sandbox, Role::Root, pack(folder)?, to).await?;
        }
        if let Some(healthcheck) = &environment.healthcheck
            && let Some(failure) = healthcheck.wait(&sandbox).await?
        {
            return Err(
                Error::new(failure).hint("fix the task's service, or give its health check more retries")
            );
        }
        Ok(sandbox)
    }
}

#[async_trait]
impl Sandbox for Running {
    fn workdir(&self) -> &str {
        self.instance.workdir()
    }

    async fn exec(&self, command: Command) -> Result<Output, SandboxError> {
        match self.instance.shell(command.role).run(self.workdir(), command).await {
            Ok(output) => Ok(output),
            Err(_) => Err(self.instance.blame().await),
        }
    }

    fn resolve(&self, variables: &Variables) -> Result<Vec<(String, String)>> {
        self.sandboxes.config.resolve(variables)
    }

    fn image_tests(&self) -> Option<&[u8]> {
        self.instance.image_tests()
    }

    async fn start_another(&self, environment: &Environment) -> Result<Box<dyn Sandbox>, SandboxError> {
        self.sandboxes.start(environment).await
    }

    async fn stop(&self) {
        // Past the deadline, dropping the instance is what removes it.
        let _ = tokio::time::timeout(STOP_TIMEOUT, self.instance.stop()).await;
    }
}

impl Healthcheck {
    /// Returns what went wrong, if the check never passes.
    pub async fn wait(&self, sandbox: &dyn Sandbox) -> Result<Option<String>, SandboxError> {
        let started = Instant::now();
        let mut failures = 0;
        loop {
            let starting = started.elapsed() < self.start_period;
            let check = Command { timeout: self.timeout, keep_bytes: 500, ..Command::new(&self.command) };
            let output = sandbox.exec(check).await?;
            if output.succeeded() {
                return Ok(None);
            }
            failures += u32::from(!starting);
            if failures >= self.retries.max(1) {
                let message = format!("the health check `{}` keeps failing: {}", self.command, output.text());
                return Ok(Some(message.trim_end_matches([':', ' ', '\n']).to_owned()));
            }
            tokio::time::sleep(if starting { self.start_interval } else { self.interval }).await;
        }
    }
}
