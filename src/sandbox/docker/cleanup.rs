//! Everything made for a trial is labelled, so that it can be found and removed even after a crash.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bollard::Docker;
use bollard::query_parameters::{
    ListContainersOptions, ListNetworksOptions, ListVolumesOptions, RemoveContainerOptions,
};
use futures_util::future::join_all;

use super::client;
use crate::error::Result;
use crate::sandbox::owner;

const OWNER: &str = "evolve.owner";
const SANDBOX: &str = "evolve.sandbox";
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(20);

/// The claim on one sandbox's containers, networks and volumes. Dropping it removes them.
pub struct Lease {
    pub name: String,
    client: Docker,
    is_project: bool,
    released: AtomicBool,
}

impl Lease {
    pub fn new(client: &Docker, is_project: bool) -> Self {
        let name = format!("evolve-{:016x}", fastrand::u64(..));
        Self { name, client: client.clone(), is_project, released: AtomicBool::new(false) }
    }

    pub fn labels(&self) -> [(String, String); 2] {
        [(OWNER.into(), owner::this_process()), (SANDBOX.into(), self.name.clone())]
    }

    pub async fn release(&self) {
        let removed = self.remove(&self.client).await;
        self.released.store(removed.is_ok(), Ordering::Relaxed);
    }

    async fn remove(&self, client: &Docker) -> Result<()> {
        remove(client, &format!("{SANDBOX}={}", self.name), self.is_project).await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.released.load(Ordering::Relaxed) {
            owner::clean_up(async || self.remove(&client::connect().await?).await);
        }
    }
}

/// Removes what processes of this machine left behind when they died.
pub async fn remove_orphans(client: &Docker) {
    let Ok(found) = find(client, OWNER, true).await else { return };
    let owners: HashSet<_> = found.into_iter().filter_map(|mut thing| thing.labels.remove(OWNER)).collect();
    for owner in owners.iter().filter(|name| owner::has_died(name)) {
        let _ = remove(client, &format!("{OWNER}={owner}"), true).await;
    }
}

#[derive(PartialEq)]
enum Sort {
    Container,
    Network,
    Volume,
}

struct Thing {
    sort: Sort,
    id: String,
    labels: HashMap<String, String>,
}

async fn find(client: &Docker, label: &str, beyond_containers: bool) -> Result<Vec<Thing>> {
    let filters = || Some(HashMap::from([("label".to_owned(), vec![label.to_owned()])]));
    let thing = |sort, id: Option<String>, labels: Option<_>| Thing {
        sort,
        id: id.unwrap_or_default(),
        labels: labels.unwrap_or_default(),
    };
    let options = ListContainersOptions { all: true, filters: filters(), ..Default::default() };
    let containers = client.list_containers(Some(options)).await?;
    let mut found: Vec<_> =
        containers.into_iter().map(|it| thing(Sort::Container, it.id, it.labels)).collect();
    if beyond_containers {
        let networks = client.list_networks(Some(ListNetworksOptions { filters: filters() })).await?;
        found.extend(networks.into_iter().map(|it| thing(Sort::Network, it.id, it.labels)));
        let volumes = client.list_volumes(Some(ListVolumesOptions { filters: filters() })).await?.volumes;
        found.extend(
            volumes.into_iter().flatten().map(|it| thing(Sort::Volume, Some(it.name), Some(it.labels))),
        );
    }
    Ok(found)
}

async fn remove(client: &Docker, label: &str, beyond_containers: bool) -> Result<()> {
    let remove_one = async |Thing { sort, id, .. }: Thing| match sort {
        Sort::Container => {
            client
                .remove_container(&id, Some(RemoveContainerOptions { v: true, force: true, link: false }))
                .await
        }
        Sort::Network => client.remove_network(&id).await,
        Sort::Volume => {
            client.remove_volume(&id, None::<bollard::query_parameters::RemoveVolumeOptions>).await
        }
    };
    let remove_all = async {
        let found = find(client, label, beyond_containers).await?;
        let (containers, rest): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|it| it.sort == Sort::Container);
        let mut results = join_all(containers.into_iter().map(&remove_one)).await;
        results.extend(join_all(rest.into_iter().map(&remove_one)).await);
        Ok(results.into_iter().collect::<Result<(), _>>()?)
    };
    tokio::time::timeout(REMOVAL_TIMEOUT, remove_all).await?
}
