//! The namespace that Pods are made in, and the claim by which each is removed again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::config::KubeConfigOptions;
use kube::{Api, Client, Config, ResourceExt};
use tokio::sync::OnceCell;

use super::manifest::{self, OWNER, POLICY, SELECTOR};
use crate::error::{Context, Error, Result};
use crate::sandbox::config::KubernetesConfig;
use crate::sandbox::engine::Launch;
use crate::sandbox::owner;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Cluster {
    pub config: KubernetesConfig,
    pub pods: Api<Pod>,
    policies: Api<NetworkPolicy>,
    has_policy: OnceCell<()>,
}

/// Fails where the API server takes too long.
pub async fn answer<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(ANSWER_TIMEOUT, request).await.context("the cluster does not answer")??)
}

async fn client(config: &KubernetesConfig) -> Result<Client> {
    crate::tls::install();
    let mut found = match config.context.clone() {
        None => Config::infer().await?,
        context => Config::from_kubeconfig(&KubeConfigOptions { context, ..Default::default() }).await?,
    };
    found.default_namespace = config.namespace.clone().unwrap_or(found.default_namespace);
    // A shell is silent for as long as its command is.
    found.read_timeout = None;
    Ok(found.try_into()?)
}

async fn delete(pods: &Api<Pod>, name: &str) -> Result<()> {
    match tokio::time::timeout(ANSWER_TIMEOUT, pods.delete(name, &DeleteParams::default())).await? {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        result => Ok(result.map(drop)?),
    }
}

impl Cluster {
    /// Also removes the Pods that are past their deadline, or whose process on this machine has died.
    pub async fn connect(config: &KubernetesConfig) -> Result<Self> {
        let connect = async {
            let client = client(config).await?;
            let (pods, policies) =
                (Api::<Pod>::default_namespaced(client.clone()), Api::default_namespaced(client));
            let is_orphan = |pod: &&Pod| {
                pod.status.as_ref().is_some_and(|status| status.reason.as_deref() == Some("DeadlineExceeded"))
                    || pod.annotations().get(OWNER).is_some_and(|name| owner::has_died(name))
            };
            let listed = answer(pods.list(&ListParams::default().labels(SELECTOR))).await?;
            join_all(listed.iter().filter(is_orphan).map(async |pod| delete(&pods, &pod.name_any()).await))
                .await;
            Ok::<_, Error>(Self { config: config.clone(), pods, policies, has_policy: OnceCell::new() })
        };
        connect
            .await
            .context("cannot use the Kubernetes cluster")
            .hint("check that `kubectl get pods` works, and context and namespace under [sandbox.kubernetes]")
    }

    /// A Pod has the network unless a policy takes it away.
    pub async fn close_network(&self, launch: &Launch) -> Result<()> {
        let make = async || {
            let policy = serde_json::from_value(manifest::network_policy())?;
            let made = answer(self.policies.create(&PostParams::default(), &policy)).await;
            if answer(self.policies.get_opt(POLICY)).await?.is_none() {
                made?;
            }
            Ok::<_, Error>(())
        };
        if !launch.network {
            let hint = "have the NetworkPolicy of docs/kubernetes.md made in this namespace";
            self.has_policy
                .get_or_try_init(make)
                .await
                .context("cannot keep Pods off the network")
                .hint(hint)?;
        }
        Ok(())
    }

    pub fn lease(&self) -> Lease {
        let name = format!("evolve-{:016x}", fastrand::u64(..));
        Lease { name, pods: self.pods.clone(), config: self.config.clone(), released: AtomicBool::new(false) }
    }
}

/// The claim on one Pod's name. Dropping it removes the Pod.
pub struct Lease {
    pub name: String,
    pub pods: Api<Pod>,
    config: KubernetesConfig,
    released: AtomicBool,
}

impl Lease {
    pub async fn release(&self) {
        self.released.store(delete(&self.pods, &self.name).await.is_ok(), Ordering::Relaxed);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.released.load(Ordering::Relaxed) {
            owner::clean_up(async || {
                delete(&Api::default_namespaced(client(&self.config).await?), &self.name).await
            });
        }
    }
}
