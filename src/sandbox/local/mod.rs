//! The local sandbox: the host's own tools, read-only, under bubblewrap.

pub mod bubblewrap;
mod process;
pub mod recipe;
mod words;

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::OnceCell;

use self::bubblewrap::Bubblewrap;
use self::process::Process;
use self::recipe::Recipe;
use super::engine::{Engine, Facts, Instance, Launch};
use super::shell::Shell;
use super::{Environment, Role, SandboxError};
use crate::error::{Error, Result};

/// Why an environment needs Docker, if it does.
pub fn obstacle(environment: &Environment) -> Result<Option<String>> {
    Ok(Recipe::read(environment)?.err())
}

#[derive(Default)]
pub struct Local {
    bubblewrap: OnceCell<Bubblewrap>,
}

impl Local {
    async fn bubblewrap(&self) -> Result<&Bubblewrap> {
        let prove = async || {
            let mut bubblewrap = Bubblewrap::new().await?;
            let launch = Launch { environment: Environment::empty("/app"), ..Launch::default() };
            let mut started = LocalSandbox::start(&bubblewrap, &launch).await;
            // Some systems let only root make user namespaces.
            if started.is_err() && bubblewrap.setpriv.take().is_some() {
                started = LocalSandbox::start(&bubblewrap, &launch).await;
            }
            let sandbox = started.map_err(|error| {
                error.hint(
                    "bubblewrap needs user namespaces (on Ubuntu: sudo sysctl \
                     kernel.apparmor_restrict_unprivileged_userns=0); or set kind = \"docker\" under [sandbox]",
                )
            })?;
            sandbox.stop().await;
            Ok(bubblewrap)
        };
        self.bubblewrap.get_or_try_init(prove).await
    }
}

#[async_trait]
impl Engine for Local {
    async fn prepare(&self, launch: &Launch) -> Result<Facts> {
        self.bubblewrap().await?;
        recipe(&launch.environment)?.copies()?;
        Ok(Facts::from([("engine".into(), "local".into())]))
    }

    async fn start(&self, launch: &Launch) -> Result<Box<dyn Instance>> {
        Ok(Box::new(LocalSandbox::start(self.bubblewrap().await?, launch).await?))
    }
}

fn recipe(environment: &Environment) -> Result<Recipe> {
    Recipe::read(environment)?.map_err(|obstacle| Error::new(format!("the task needs Docker, as {obstacle}")))
}

struct LocalSandbox {
    workdir: String,
    process: Process,
    /// The verifier's and the rig's.
    outer: Shell,
    agent: Shell,
}

impl LocalSandbox {
    async fn start(bubblewrap: &Bubblewrap, launch: &Launch) -> Result<Self> {
        let recipe = recipe(&launch.environment)?;
        let (process, [outer, agent]) = Process::spawn(bubblewrap.command(launch, &recipe.env)).await?;
        let ((outer_reader, outer_writer), (agent_reader, agent_writer)) =
            (outer.into_split(), agent.into_split());
        let shells = tokio::try_join!(
            Shell::open(outer_reader, outer_writer, &["/tests"]),
            Shell::open(agent_reader, agent_writer, &["/tmp"]),
        );
        let (outer, agent) = match shells {
            Ok(shells) => shells,
            Err(error) => {
                let complaint = process.kill().await;
                let cause = format!("the local sandbox did not start: {complaint}");
                return Err(if complaint.is_empty() { error } else { Error::new(cause) });
            }
        };
        let sandbox = Self { workdir: recipe.workdir.clone(), process, outer, agent };
        recipe.furnish(&sandbox.outer).await?;
        Ok(sandbox)
    }
}

#[async_trait]
impl Instance for LocalSandbox {
    fn workdir(&self) -> &str {
        &self.workdir
    }

    fn shell(&self, role: Role) -> &Shell {
        if role == Role::Agent { &self.agent } else { &self.outer }
    }

    async fn blame(&self) -> SandboxError {
        // Nothing inside can signal bubblewrap itself.
        match tokio::time::timeout(Duration::from_millis(250), self.process.ended()).await {
            Ok(ending) if ending.status.is_none_or(|status| status.signal().is_some()) => {
                Error::new("the sandbox was stopped from outside").into()
            }
            _ => SandboxError::Killed,
        }
    }

    async fn stop(&self) {
        self.process.kill().await;
    }
}
