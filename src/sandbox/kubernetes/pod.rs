//! A running Pod, with a shell for each user that the trial needs.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use k8s_openapi::api::core::v1::{self as api, ContainerStatus};
use kube::api::{AttachParams, AttachedProcess, PostParams};

use super::cluster::{Cluster, Lease, answer};
use super::manifest;
use crate::digest::short;
use crate::error::{Context, Error, Result};
use crate::sandbox::engine::{Instance, Launch};
use crate::sandbox::local::recipe::Recipe;
use crate::sandbox::shell::{self, Shell};
use crate::sandbox::users::{ROOT, Users};
use crate::sandbox::{Command, Environment, Role, SandboxError, Variables};

const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// A container that waits for one of these reasons will not start.
const HOPELESS: [&str; 5] = [
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "CreateContainerError",
];
/// Kubernetes enters a container only as its own user, which is root here. `$0` is `USER` or `USER:GROUP`.
const BECOME_USER: &str = r#"user=${0%%:*}; group=$(id -g "$user" 2>/dev/null || echo 0); [ "$user" = "$0" ] || group=${0#*:}
groups=$(id -G "$user" 2>/dev/null || echo "$group"); HOME=$(getent passwd "$user" | cut -d: -f6); export HOME=${HOME:-/}
exec setpriv --reuid "$user" --regid "$group" --groups "${groups// /,}" "$@""#;

/// What a container gets from its image.
#[derive(Clone)]
pub struct Image {
    pub name: String,
    pub digest: String,
    pub user: String,
    pub workdir: String,
    pub env: Variables,
}

pub struct Pod {
    users: Users,
    sessions: Vec<Session>,
    lease: Lease,
}

struct Session {
    process: AttachedProcess,
    /// True once the cluster reports that the shell has ended, and false if the connection broke instead.
    exited: Shared<BoxFuture<'static, bool>>,
}

impl Pod {
    /// The cluster has no other way to say what is in an image.
    pub async fn inspect(cluster: &Cluster, name: &str, launch: &Launch) -> Result<Image> {
        let environment =
            Environment { build_timeout: launch.environment.build_timeout, ..Environment::default() };
        let launch = Launch { environment, network: launch.network, ..Launch::default() };
        let (lease, status) = create(cluster, name, &launch, false).await?;
        let (shell, _session) = open_shell(&lease, ROOT).await?;
        let script = r#"printf '%s\0' "$(id -u):$(id -g)" "$(readlink /proc/$PPID/cwd)"; env -0"#;
        let said = shell.run("/", Command::new(script)).await?.text();
        lease.release().await;
        let mut fields = said.split('\0').map(str::to_owned);
        let user = fields.next().filter(|user| user != "0:0").unwrap_or(ROOT.into());
        let workdir = fields.next().filter(|path| path.starts_with('/')).unwrap_or("/".into());
        let env =
            fields.filter_map(|pair| pair.split_once('=').map(|(name, value)| (name.into(), value.into())));
        let digest = short(status.image_id.rsplit(':').next().unwrap_or_default()).to_owned();
        Ok(Image { name: name.to_owned(), digest, user, workdir, env: env.collect() })
    }

    pub async fn start(
        cluster: &Cluster,
        image: &Image,
        recipe: Option<Recipe>,
        launch: &Launch,
    ) -> Result<Self> {
        let own = recipe
            .iter()
            .flat_map(|recipe| recipe.env.clone())
            .filter(|(name, value)| image.env.get(name) != Some(value));
        let launch = Launch { env: own.chain(launch.env.clone()).collect(), ..launch.clone() };
        let (lease, _) = create(cluster, &image.name, &launch, true).await?;
        let workdir = recipe.as_ref().map_or(&image.workdir, |recipe| &recipe.workdir).clone();
        let open = async |user: String| open_shell(&lease, &user).await;
        let (users, sessions) =
            Users::enter(&launch.environment, Some(image.user.clone()), Some(workdir), open).await?;
        if let Some(recipe) = recipe {
            recipe.furnish(users.shell(Role::Root)).await?;
        }
        Ok(Self { users, sessions, lease })
    }

    /// Why the Pod ended, unless that came from inside it.
    async fn outside_cause(&self) -> Result<Option<String>> {
        let exits =
            self.sessions.iter().map(|it| tokio::time::timeout(Duration::from_secs(1), it.exited.clone()));
        let broke = join_all(exits).await.contains(&Ok(false));
        let Some(pod) = answer(self.lease.pods.get_opt(&self.lease.name)).await? else {
            return Ok(Some("the Pod was deleted".into()));
        };
        let status = pod.status.unwrap_or_default();
        let disruption = status.conditions.into_iter().flatten().find(|it| it.type_ == "DisruptionTarget");
        let said = status.message.or(disruption.and_then(|it| it.message)).unwrap_or_default();
        Ok(match status.reason {
            // The agent filled the disk that the task gave it.
            Some(_) if said.contains("ephemeral") && said.contains("limit") => None,
            Some(reason) => Some(format!("the Pod was stopped ({reason}): {said}")),
            None if pod.metadata.deletion_timestamp.is_some() || !said.is_empty() => {
                Some(format!("the Pod was deleted or evicted {said}"))
            }
            None => broke.then(|| "the connection to the Pod broke".into()),
        })
    }
}

#[async_trait]
impl Instance for Pod {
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
        let cause = self.outside_cause().await.unwrap_or_else(|error| Some(error.message));
        cause.map_or(SandboxError::Killed, |cause| {
            Error::new(cause.trim()).hint("see `kubectl get events`").into()
        })
    }

    async fn stop(&self) {
        self.sessions.iter().for_each(|session| session.process.abort());
        self.lease.release().await;
    }
}

async fn create(
    cluster: &Cluster,
    image: &str,
    launch: &Launch,
    as_root: bool,
) -> Result<(Lease, ContainerStatus)> {
    let lease = cluster.lease();
    let pod: api::Pod =
        serde_json::from_value(manifest::pod(&cluster.config, &lease.name, image, launch, as_root))?;
    let created = answer(cluster.pods.create(&PostParams::default(), &pod)).await;
    created.context("cannot create a Pod").hint("check the rights that docs/kubernetes.md lists")?;
    let (started, mut pause) = (Instant::now(), FIRST_POLL);
    loop {
        tokio::time::sleep(pause).await;
        pause = pause.mul_f64(1.1).min(SLOWEST_POLL);
        let status = answer(cluster.pods.get(&lease.name)).await?.status.unwrap_or_default();
        let container = status.container_statuses.into_iter().flatten().next().unwrap_or_default();
        let state = container.state.clone().unwrap_or_default();
        let waiting = state.waiting.unwrap_or_default();
        let is_hopeless = waiting.reason.as_deref().is_some_and(|reason| HOPELESS.contains(&reason));
        if state.running.is_some() {
            return Ok((lease, container));
        } else if let Some(ended) = state.terminated {
            return Err(Error::new(format!(
                "the container stopped at once, with exit code {}",
                ended.exit_code
            ))
            .hint("the image's ENTRYPOINT must end by running its arguments: exec \"$@\""));
        } else if is_hopeless
            || status.phase.as_deref() == Some("Failed")
            || started.elapsed() > launch.environment.build_timeout()
        {
            let unscheduled = status.conditions.into_iter().flatten().find_map(|condition| condition.message);
            let why = waiting.message.or(status.message).or(unscheduled).unwrap_or_default();
            return Err(Error::new(format!("the Pod did not start: {why}")).hint(
                "check that the cluster can pull the image, and has a node with room for the task's limits",
            ));
        }
    }
}

async fn open_shell(lease: &Lease, user: &str) -> Result<(Shell, Session)> {
    let become_user = ["bash", "--norc", "-c", BECOME_USER, user].into_iter().filter(|_| user != ROOT);
    // containerd closes the input as soon as either output closes, so the shell keeps the second open.
    let command =
        ["sh", "-c", r#"exec "$@" 9>&2 2>&1"#, "sh"].into_iter().chain(become_user).chain(shell::PROGRAM);
    let options = AttachParams::default()
        .stdin(true)
        .stderr(false)
        .max_stdin_buf_size(1 << 16)
        .max_stdout_buf_size(1 << 16);
    let mut process = answer(lease.pods.exec(&lease.name, Vec::from_iter(command), &options))
        .await
        .context("cannot enter the Pod")?;
    let streams = process.stdout().zip(process.stdin()).zip(process.take_status());
    let ((reader, writer), status) = streams.expect("a new process has its streams");
    let shell = Shell::open(reader, writer, &["/tmp", "/dev/shm"]).await?;
    Ok((shell, Session { process, exited: status.map(|status| status.is_some()).boxed().shared() }))
}
