//! The `Sandbox` that every engine's instances are used through.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;

use super::engine::{Engine, Instance, Launch};
use super::{Command, Healthcheck, Output, Sandbox, SandboxConfig, SandboxError, Variables};
use crate::error::{Error, Result};

const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// All that it takes to start a sandbox, once or again.
#[derive(Clone)]
pub struct Origin {
    pub config: Arc<SandboxConfig>,
    pub engine: Arc<dyn Engine>,
    pub launch: Launch,
}

impl Origin {
    /// No agent has run yet, so every failure here is the rig's.
    pub async fn start(self) -> Result<Box<dyn Sandbox>> {
        let instance = self.engine.start(&self.launch).await?;
        let sandbox = Running { origin: self, instance };
        if let Some(healthcheck) = &sandbox.origin.launch.environment.healthcheck {
            healthcheck.wait(&sandbox).await?;
        }
        Ok(Box::new(sandbox))
    }
}

struct Running {
    origin: Origin,
    instance: Box<dyn Instance>,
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
        self.origin.config.resolve(variables)
    }

    async fn fresh(&self) -> Result<Box<dyn Sandbox>, SandboxError> {
        Ok(self.origin.clone().start().await?)
    }

    async fn stop(&self) {
        // Past the deadline, dropping the instance is what removes it.
        let _ = tokio::time::timeout(STOP_TIMEOUT, self.instance.stop()).await;
    }
}

impl Healthcheck {
    pub async fn wait(&self, sandbox: &dyn Sandbox) -> Result<()> {
        let started = Instant::now();
        let mut failures = 0;
        loop {
            let starting = started.elapsed() < self.start_period;
            let check = Command { timeout: self.timeout, keep_bytes: 500, ..Command::new(&self.command) };
            let output = sandbox.exec(check).await?;
            if output.succeeded() {
                return Ok(());
            }
            failures += u32::from(!starting);
            if failures >= self.retries.max(1) {
                let message = format!("the health check `{}` keeps failing: {}", self.command, output.text());
                return Err(Error::new(message.trim_end_matches([':', ' ', '\n']))
                    .hint("fix the task's service, or give its health check more retries"));
            }
            tokio::time::sleep(if starting { self.start_interval } else { self.interval }).await;
        }
    }
}
