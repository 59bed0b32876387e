//! Several servers with the same model. A trial stays on one, for its prompt cache, until that one goes away.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::join_all;

use super::patience::Patience;
use super::{Dialect, Failure, Remote, differences, not_started};
use crate::error::{Error, Result};
use crate::model::{Enough, Model, ModelConfig, ModelError, OnProgress, Profile, Progress, Reply, Request};

/// How long a server that went away is passed over, while another is there.
const REST: Duration = Duration::from_secs(30);

struct Fleet<D> {
    servers: Vec<Remote<D>>,
    profile: Profile,
    loads: Mutex<Vec<Load>>,
}

#[derive(Default)]
struct Load {
    seated: u32,
    /// The trials that each team has had here.
    trials: HashMap<String, u64>,
    away_since: Option<Instant>,
}

/// One trial's place, which it takes with its first request.
pub struct Seat<D> {
    fleet: Arc<Fleet<D>>,
    team: String,
    server: Mutex<Option<usize>>,
}

impl<D: Dialect> Seat<D> {
    /// A server that is not there at the start is left out of this run.
    pub async fn connect(config: &ModelConfig, on_progress: OnProgress) -> Result<Self> {
        let each = |url: &String| ModelConfig { base_url: Some(url.clone()), ..config.clone() };
        let configs = Vec::from_iter(config.base_urls.iter().map(each));
        let (mut servers, mut absent) = (Vec::<Remote<D>>::new(), Vec::new());
        for found in join_all(configs.iter().map(|it| Remote::discover(it, on_progress.clone()))).await {
            match found {
                Ok(server) => servers.push(server),
                Err(Failure::Away(reason)) => absent.push(reason),
                Err(failure) => return Err(not_started(failure)),
            }
        }
        let Some(first) = servers.first() else { return Err(not_started(Failure::Away(absent.join("; ")))) };
        for other in &servers {
            if let Some(found) = differences(&first.profile.settings, &other.profile.settings, "against") {
                let (first, other) = (&first.endpoint.base, &other.endpoint.base);
                return Err(Error::new(format!("the servers at {first} and {other} differ: {found}"))
                    .hint("start them alike, or take one out of base_urls"));
            }
        }
        absent.into_iter().for_each(|reason| on_progress(Progress::PassedOver { reason }));
        let slots = servers.iter().map(|server| server.profile.slots).sum();
        let profile = Profile { slots, ..first.profile.clone() };
        let loads = Mutex::new(servers.iter().map(|_| Load::default()).collect());
        Ok(Self {
            fleet: Arc::new(Fleet { servers, profile, loads }),
            team: String::new(),
            server: Mutex::default(),
        })
    }

    async fn reply(&self, request: &Request, enough: Option<&Enough>) -> Result<Reply, ModelError> {
        let (asked, servers) = (Instant::now(), &self.fleet.servers);
        let mut patience = Patience::new(servers[0].config.patience(), &servers[0].on_progress);
        let mut tried = 0;
        loop {
            let index = self.take();
            let failure = match servers[index].reply(request, enough, false).await {
                Ok(mut reply) => {
                    self.fleet.loads()[index].away_since = None;
                    let waited = asked.elapsed().saturating_sub(reply.timing.working());
                    reply.timing.queue_ms = waited.as_millis() as u64;
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            tried += 1;
            let reason = match failure {
                Failure::Away(reason) => reason,
                Failure::Final(ModelError::Unavailable(error)) if tried < servers.len() => error.message,
                other => return Err(other.into()),
            };
            self.leave();
            let is_news = self.fleet.loads()[index].away_since.replace(Instant::now()).is_none();
            if tried >= servers.len() {
                patience.wait("no model server answers".into(), None).await.map_err(ModelError::Fatal)?;
            } else if is_news {
                (servers[index].on_progress)(Progress::PassedOver { reason });
            }
        }
    }

    /// Each team's trials go evenly to the servers that are there, so that no server's speed favours one side.
    fn take(&self) -> usize {
        *self.server.lock().expect("no holder panics").get_or_insert_with(|| {
            let mut loads = self.fleet.loads();
            let resting = |load: &Load| load.away_since.filter(|since| since.elapsed() < REST);
            let trials = |load: &Load| load.trials.get(&self.team).copied().unwrap_or(0);
            let order = |&index: &usize| (resting(&loads[index]), trials(&loads[index]), loads[index].seated);
            let index = (0..loads.len()).min_by_key(order).expect("a fleet has a server");
            let before = trials(&loads[index]);
            // One that comes back has nothing to catch up on.
            for load in loads.iter_mut().filter(|load| resting(load).is_some()) {
                load.trials.insert(self.team.clone(), before);
            }
            loads[index].trials.insert(self.team.clone(), before + 1);
            loads[index].seated += 1;
            index
        })
    }
}

impl<D> Seat<D> {
    fn leave(&self) {
        if let Some(index) = self.server.lock().expect("no holder panics").take() {
            self.fleet.loads()[index].seated -= 1;
        }
    }
}

impl<D> Drop for Seat<D> {
    fn drop(&mut self) {
        self.leave();
    }
}

impl<D> Fleet<D> {
    fn loads(&self) -> MutexGuard<'_, Vec<Load>> {
        self.loads.lock().expect("no holder panics")
    }
}

#[async_trait]
impl<D: Dialect + 'static> Model for Seat<D> {
    fn profile(&self) -> &Profile {
        &self.fleet.profile
    }

    fn seat(&self, team: &str) -> Option<Arc<dyn Model>> {
        Some(Arc::new(Self { fleet: self.fleet.clone(), team: team.to_owned(), server: Mutex::default() }))
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.reply(request, None).await
    }

    async fn complete_until(&self, request: &Request, enough: Enough) -> Result<Reply, ModelError> {
        self.reply(request, Some(&enough)).await
    }
}
