//! Pulling and building images, each only if Docker does not have it yet.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bollard::Docker;
use bollard::query_parameters::{BuildImageOptions, CreateImageOptions, InspectImageOptions};
use futures_util::{StreamExt, TryStreamExt};
use parse_dockerfile::{Instruction, Source};
use serde::Deserialize;

use super::client;
use crate::digest::{self, Hasher};
use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::sandbox::transfer::{Archive, build_context};

const KEPT_LOG_BYTES: usize = 4000;

async fn exists(client: &Docker, image: &str) -> bool {
    client.inspect_image(image, None::<InspectImageOptions>).await.is_ok()
}

pub async fn pull(client: &Docker, image: &str) -> Result<String> {
    if !exists(client, image).await {
        // With no tag, Docker would pull every tag.
        let tagged = image.rsplit('/').next().is_some_and(|name| name.contains(':'));
        let options = CreateImageOptions {
            from_image: Some(image.into()),
            tag: (!tagged).then(|| "latest".into()),
            ..Default::default()
        };
        let pulled = client.create_image(Some(options), None, None).try_for_each(async |_| Ok(())).await;
        pulled
            .context(format_args!("cannot pull the image {image}"))
            .hint(format!("get it with `docker pull {image}`, which can use your registry login"))?;
    }
    Ok(image.to_owned())
}

/// Stands for an image's files. Unlike its id, this is the same in each of Docker's image stores.
pub async fn content(client: &Docker, image: &str) -> Result<String> {
    let found = client.inspect_image(image, None::<InspectImageOptions>).await?;
    let layers = found.root_fs.and_then(|files| files.layers).unwrap_or_default();
    Ok(digest::short(&digest::of(layers.concat())).to_owned())
}

/// The same shape as `build` in a compose file.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Build {
    pub context: PathBuf,
    pub dockerfile: Option<String>,
    pub args: BTreeMap<String, String>,
    pub target: String,
}

impl Build {
    /// Returns the image's tag, which stands for everything that went into it.
    pub async fn run(&self, client: &Docker) -> Result<String> {
        let dockerfile = self.dockerfile.as_deref().unwrap_or("Dockerfile");
        let (context, name) = (self.context.clone(), PathBuf::from(dockerfile));
        let files = tokio::task::spawn_blocking(move || pack(&context, name)).await??;
        let mut hasher = Hasher::default();
        hasher.add(&files).add(dockerfile).add(serde_json::to_string(&self.args)?).add(&self.target);
        let tag = format!("evolve-task:{}", &hasher.finish()[..24]);
        if exists(client, &tag).await {
            return Ok(tag);
        }
        let path = self.context.join(dockerfile);
        let built = if needs_buildkit(&read_text(&path)?) {
            self.with_buildkit(dockerfile, &tag, &files).await
        } else {
            self.with_api(client, dockerfile, &tag, files).await
        };
        built
            .context(format_args!("cannot build {}", path.display()))
            .hint(format!("`docker build {}` shows the whole log", self.context.display()))?;
        Ok(tag)
    }

    async fn with_api(&self, client: &Docker, dockerfile: &str, tag: &str, files: Vec<u8>) -> Result<()> {
        let options = BuildImageOptions {
            dockerfile: dockerfile.into(),
            t: Some(tag.into()),
            buildargs: Some(self.args.clone().into_iter().collect()),
            target: self.target.clone(),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let mut progress = client.build_image(options, None, Some(bollard::body_full(files.into())));
        let mut log = String::new();
        while let Some(step) = progress.next().await {
            match step {
                Ok(step) => log.extend(step.stream),
                Err(bollard::errors::Error::DockerStreamError { error }) => {
                    return Err(Error::new(format!("{error}\n{}", client::last_lines(&log))));
                }
                Err(error) => return Err(error.into()),
            }
            log.drain(..log.ceil_char_boundary(log.len().saturating_sub(KEPT_LOG_BYTES)));
        }
        Ok(())
    }

    async fn with_buildkit(&self, dockerfile: &str, tag: &str, files: &[u8]) -> Result<()> {
        let mut command = client::command()?;
        command.env("DOCKER_BUILDKIT", "1").args(["build", "--quiet", "--tag", tag]);
        command.args([format!("--file={dockerfile}"), format!("--target={}", self.target)]);
        command.args(self.args.iter().map(|(name, value)| format!("--build-arg={name}={value}")));
        client::output(command.arg("-"), files).await.map(drop)
    }
}

fn pack(context: &Path, dockerfile: PathBuf) -> Result<Vec<u8>> {
    let mut paths = build_context(context)?;
    if !paths.contains(&dockerfile) {
        paths.push(dockerfile);
    }
    let mut archive = Archive::default();
    paths.iter().try_for_each(|path| archive.add(&context.join(path), path))?;
    archive.finish()
}

/// The API's own builder knows neither here-documents nor the newer flags.
fn needs_buildkit(dockerfile: &str) -> bool {
    let is_new = |flag: &parse_dockerfile::Flag| !matches!(&*flag.name.value, "from" | "chown");
    let is_inline = |source: &Source| matches!(source, Source::HereDoc(_));
    parse_dockerfile::parse(dockerfile).is_ok_and(|dockerfile| {
        dockerfile.instructions.iter().any(|instruction| match instruction {
            Instruction::From(from) => !from.options.is_empty(),
            Instruction::Run(run) => !run.options.is_empty() || !run.here_docs.is_empty(),
            Instruction::Copy(copy) => copy.options.iter().any(is_new) || copy.src.iter().any(is_inline),
            Instruction::Add(add) => add.options.iter().any(is_new) || add.src.iter().any(is_inline),
            _ => false,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::needs_buildkit;

    #[test]
    fn only_newer_syntax_needs_buildkit() {
        for line in ["RUN <<END\ntrue\nEND", "RUN --mount=type=cache,target=/c true", "COPY --chmod=755 a b"]
        {
            assert!(needs_buildkit(&format!("FROM a\n{line}\n")), "{line}");
        }
        assert!(!needs_buildkit("FROM a AS b\nRUN true\nFROM c\nCOPY --from=b --chown=1 a b\n"));
    }
}
