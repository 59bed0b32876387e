//! A container's shells, one for each user that a trial needs, whichever engine runs it.

use std::collections::HashMap;

use futures_util::future::try_join_all;

use super::shell::Shell;
use super::{Command, Environment, Role, quote};
use crate::error::{Context, Error, Result};

pub const ROOT: &str = "0";
const MAX_IMAGE_TESTS_BYTES: usize = 1 << 30;

pub struct Users {
    pub workdir: String,
    pub image_tests: Option<Vec<u8>>,
    agent: String,
    verifier: String,
    shells: HashMap<String, Shell>,
}

impl Users {
    /// The task's users and working directory win over the image's. `open` gives a user's shell, and whatever
    /// the engine keeps with it.
    pub async fn enter<T, F: Future<Output = Result<(Shell, T)>>>(
        environment: &Environment,
        image_user: Option<String>,
        image_workdir: Option<String>,
        open: impl Fn(String) -> F,
    ) -> Result<(Self, Vec<T>)> {
        let given = |value: Option<String>| value.filter(|value| !value.is_empty());
        let workdir = given(environment.workdir.clone()).or(given(image_workdir)).unwrap_or("/".into());
        let [agent, verifier] = [&environment.agent_user, &environment.verifier_user].map(|user| {
            let user = given(user.clone()).or(given(image_user.clone()));
            user.filter(|user| user != "root").unwrap_or(ROOT.into())
        });
        let mut names = vec![ROOT.to_owned(), agent.clone(), verifier.clone()];
        names.sort();
        names.dedup();
        let opened = try_join_all(names.clone().into_iter().map(open))
            .await
            .hint("the image needs bash, coreutils and tar, and an entrypoint that keeps it running")?;
        let (shells, kept): (Vec<_>, _) = opened.into_iter().unzip();
        let shells = names.into_iter().zip(shells).collect();
        let mut users = Self { workdir, image_tests: None, agent, verifier, shells };
        users.image_tests = users.furnish().await?;
        Ok((users, kept))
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

    pub fn shell(&self, role: Role) -> &Shell {
        &self.shells[match role {
            Role::Agent => &self.agent,
            Role::Verifier => &self.verifier,
            Role::Root => ROOT,
        }]
    }
}
