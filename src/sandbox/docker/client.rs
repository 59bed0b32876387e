//! Reaching Docker: its API, and its command line for what the API does not offer.

use std::process::Stdio;
use std::time::Duration;

use bollard::Docker;
use tokio::io::AsyncWriteExt;

use crate::error::{Context, Error, Result};
use crate::sandbox::{Environment, find_program};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RESTART_TIME: Duration = Duration::from_secs(60);

pub async fn connect() -> Result<Docker> {
    let connect = async {
        let negotiated = Docker::connect_with_defaults()?.negotiate_version();
        Ok::<_, Error>(tokio::time::timeout(CONNECT_TIMEOUT, negotiated).await??)
    };
    connect
        .await
        .context("cannot reach Docker")
        .hint("start Docker and check that `docker info` works for this user, or set DOCKER_HOST")
}

/// Gives an engine that is restarting the time to come back. Whatever is asked of it next says if it has not.
pub async fn wait_for(client: &Docker) {
    let answers = async {
        while client.ping().await.is_err() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    let _ = tokio::time::timeout(RESTART_TIME, answers).await;
}

/// Docker refuses a limit above the number of processors that it has.
pub async fn cpus(client: &Docker, environment: &Environment) -> Result<Option<f64>> {
    match environment.cpus {
        Some(cpus) if cpus > 1.0 => {
            Ok(Some(client.info().await?.ncpu.map_or(cpus, |all| cpus.min(all as f64))))
        }
        cpus => Ok(cpus),
    }
}

pub fn command() -> Result<tokio::process::Command> {
    let program = find_program("docker")
        .ok_or_else(|| Error::new("the docker command is not installed").hint("install Docker's client"))?;
    Ok(tokio::process::Command::new(program))
}

/// Returns what the command printed. Its complaint becomes the error.
pub async fn output(command: &mut tokio::process::Command, input: &[u8]) -> Result<Vec<u8>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn()?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let feed = async move { stdin.write_all(input).await };
    // A command that stops reading has failed, and says why.
    let (_, output) = tokio::join!(feed, child.wait_with_output());
    let output = output?;
    if !output.status.success() {
        return Err(Error::new(last_lines(&String::from_utf8_lossy(&output.stderr))));
    }
    Ok(output.stdout)
}

pub fn last_lines(log: &str) -> String {
    let lines: Vec<_> = log.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(12)..].join("\n")
}
