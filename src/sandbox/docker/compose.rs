//! Tasks with a compose file. Docker Compose reads the file and starts the services, in their order.

use std::path::Path;

use bollard::Docker;
use serde_json::{Value, json};

use super::cleanup::Lease;
use super::image::{self, Build};
use super::{IDLE, client, compose_rules};
use crate::error::{Context, Result};
use crate::files::read_text;
use crate::sandbox::engine::Launch;
use crate::sandbox::{MAX_PROCESSES, SYSTEM_PATH};

/// A compose file in which every variable is filled in and every service has its image.
#[derive(Clone)]
pub struct Project(Value);

impl Project {
    /// The file with its variables filled in, unless it asks for something that is refused.
    pub async fn read(file: &Path, launch: &Launch) -> Result<Value> {
        let folder = file.parent().unwrap_or(file).canonicalize()?;
        let written = serde_saphyr::from_str(&read_text(file)?).context(file.display())?;
        compose_rules::check_reads(&written, &folder).context(file.display())?;
        let mut project = resolve(&folder, launch).await.context(file.display())?;
        compose_rules::confine(&mut project, &folder, launch.network).context(file.display())?;
        Ok(project)
    }

    pub async fn prepare(client: &Docker, file: &Path, launch: &Launch) -> Result<Self> {
        let mut project = Self::read(file, launch).await?;
        let main = &mut project["services"]["main"];
        if let Some(image) = &launch.environment.image {
            main.as_object_mut().and_then(|main| main.remove("build"));
            main["image"] = json!(image);
        }
        if let Some(cpus) = client::cpus(client, &launch.environment).await? {
            main["deploy"]["resources"]["limits"]["cpus"] = json!(cpus.to_string());
        }
        for (name, value) in &launch.env {
            // Compose reads the project once more, and would take `$` for a variable.
            main["environment"][name] = json!(value.replace('$', "$$"));
        }
        for service in compose_rules::entries(&mut project, "services") {
            let image = match service.as_object_mut().and_then(|service| service.remove("build")) {
                Some(build) => {
                    serde_json::from_value::<Build>(build).context(file.display())?.run(client).await?
                }
                None => image::pull(client, service["image"].as_str().unwrap_or_default()).await?,
            };
            service["image"] = json!(image);
            service["pull_policy"] = json!("never");
        }
        Ok(Self(project))
    }

    /// Returns the name of the main service's container.
    pub async fn up(mut self, launch: &Launch, lease: &Lease) -> Result<String> {
        for section in ["services", "networks", "volumes"] {
            for entry in compose_rules::entries(&mut self.0, section) {
                for (label, value) in lease.labels() {
                    entry["labels"][label] = json!(value);
                }
            }
        }
        self.0["services"]["main"]["container_name"] = json!(lease.name);
        let mut command = client::command()?;
        command.args(["compose", "--project-name", &lease.name, "--project-directory", "/", "--file", "-"]);
        command.args(["up", "--detach", "--wait"]);
        let (project, doing) = (self.0.to_string(), "the task's services did not start");
        let started = client::output(&mut command, project.as_bytes());
        let started = tokio::time::timeout(launch.environment.build_timeout(), started).await;
        started.context(doing)?.context(doing)?;
        Ok(lease.name.clone())
    }
}

/// Lays the task's file over Harbor's `main` service, with no host variables but those the user lists.
async fn resolve(folder: &Path, launch: &Launch) -> Result<Value> {
    let environment = &launch.environment;
    let mut main =
        json!({ "command": IDLE, "deploy": { "resources": { "limits": { "pids": MAX_PROCESSES } } } });
    match &environment.image {
        Some(image) => main["image"] = json!(image),
        None if environment.dockerfile().is_some() => main["build"] = json!({ "context": "." }),
        None => {}
    }
    if let Some(megabytes) = environment.memory_mb {
        main["deploy"]["resources"]["limits"]["memory"] = json!(format!("{megabytes}M"));
    }
    let settings =
        std::env::var_os("DOCKER_CONFIG").or_else(|| Some(std::env::home_dir()?.join(".docker").into()));
    let mut command = client::command()?;
    command.env_clear().envs(launch.host_env.clone()).envs(launch.env.clone());
    command.env("PATH", SYSTEM_PATH).envs(settings.map(|folder| ("DOCKER_CONFIG", folder)));
    command.env("CONTEXT_DIR", folder).env("MAIN_IMAGE_NAME", "main");
    command.envs(environment.image.as_ref().map(|image| ("PREBUILT_IMAGE_NAME", image)));
    command.env("CPUS", environment.cpus.unwrap_or(0.0).to_string());
    command.env("MEMORY", format!("{}M", environment.memory_mb.unwrap_or(0)));
    for (name, path) in [("VERIFIER_LOGS", "verifier"), ("AGENT_LOGS", "agent"), ("ARTIFACTS", "artifacts")] {
        command.envs(["HOST", "ENV"].map(|side| (format!("{side}_{name}_PATH"), format!("/logs/{path}"))));
    }
    command.current_dir(folder).args(["compose", "--project-name", "task", "--project-directory", "."]);
    command.args(["--file", "-", "--file", "docker-compose.yaml", "config", "--format", "json"]);
    let base = json!({ "services": { "main": main } }).to_string();
    let resolved = client::output(&mut command, base.as_bytes())
        .await
        .hint("check the file, and that `docker compose version` works")?;
    Ok(serde_json::from_slice(&resolved)?)
}
